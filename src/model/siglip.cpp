#include "model/siglip.h"

#include "ops/norms.h"

namespace tvla {

Siglip::Siglip(const VisionConfig& config, int output_width, const Scope& scope)
    : config_(config), type_(scope.activation_type()) {
  const int width = config.width;
  const auto norm = [width](const Scope& part) {
    return Norm{part.tensor("weight", {width}, Start::ones), part.tensor("bias", {width}, Start::zeros)};
  };
  patch_ = scope.linear("patch", config.patch * config.patch * 3, width, Start::zeros, LinearUse::exact);
  positions_ = scope.tensor("positions", {config.patches(), width}, Start::normal);
  for (int i = 0; i < config.depth; ++i) {
    const Scope layer = scope.layer(i);
    layers_.push_back({norm(layer / "attention_norm"), layer.linear("qkv", width, 3 * width, Start::zeros),
                       layer.linear("out", width, width, Start::zeros), norm(layer / "mlp_norm"),
                       layer.linear("up", width, config.mlp, Start::zeros),
                       layer.linear("down", config.mlp, width, Start::zeros)});
  }
  norm_ = norm(scope / "norm");
  projector_ = scope.linear("projector", width, output_width, Start::zeros);
}

Tensor Siglip::operator()(const Tensor& images, const LayerRunner& runner) const {
  const int count = static_cast<int>(images.size(0));
  const int grid = config_.grid();
  const int patches = config_.patches();
  const Tensor pixels =
      images.reshape({count, grid, config_.patch, grid, -1}).transpose(2, 3).reshape({count * patches, -1});
  Tensor x = ((*patch_)(pixels).view({count, patches, -1}) + positions_).flatten(0, 1);

  std::vector<AttentionBlock> blocks;
  for (int image = 0; image < count; ++image) {
    const Rows rows{std::int64_t{image} * patches, patches};
    blocks.push_back({image, rows, {rows}});
  }
  const auto plan = std::make_shared<const AttentionPlan>(std::move(blocks));
  for (const Layer& layer : layers_) {
    x = run_layer(runner,
                  [this, &layer, plan](const Tensors& inputs) { return Tensors{forward(layer, inputs[0], *plan)}; },
                  {x})[0];
  }
  return (*projector_)(normalize(x, norm_)).view({count, patches, -1});
}

Tensor Siglip::normalize(const Tensor& x, const Norm& norm) const {
  return layer_norm(x, norm.weight, norm.bias, type_);
}

Tensor Siglip::forward(const Layer& layer, Tensor x, const AttentionPlan& plan) const {
  const Tensors qkv =
      (*layer.qkv)(normalize(x, layer.attention_norm)).view({x.size(0), 3, config_.heads, -1}).unbind(1);
  const KeyValues own{qkv[1], qkv[2]};
  x = add_update(x, (*layer.out)(attention(qkv[0], {&own, 1}, plan)));
  return add_update(x, (*layer.down)(layer.up->activated(normalize(x, layer.mlp_norm), Activation::gelu)));
}

}  // namespace tvla
