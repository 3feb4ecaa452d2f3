#include "runtime/padded_pass.h"

namespace tvla {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

std::vector<KeyValues> by_layer(const Tensor& key_values) {
  const Tensors parts = key_values.flatten(0, 1).unbind();
  std::vector<KeyValues> layers;
  for (std::size_t i = 0; i < parts.size(); i += 2) layers.push_back({parts[i], parts[i + 1]});
  return layers;
}

}  // namespace

PaddedPass::PaddedPass(Bucket largest, const LanguageConfig& heads, at::TensorOptions activations)
    : key_values_(at::zeros({heads.depth, 2, largest.keys, heads.kv_heads, heads.head_dim}, activations)),
      bias_(at::zeros({largest.tokens * largest.keys}, activations)),
      cos_(at::zeros({largest.tokens, 1, heads.head_dim / 2}, activations.dtype(at::kFloat))),
      sin_(at::zeros_like(cos_)),
      slots_(at::arange(largest.tokens, activations.dtype(at::kLong))) {}

std::shared_ptr<const Layout> PaddedPass::layout(Bucket bucket) const {
  const Rows tokens{0, bucket.tokens};
  Rotation rotation;
  rotation.cos = tokens.of(cos_);
  rotation.sin = tokens.of(sin_);
  return std::make_shared<const Layout>(rotation, bias_of(bucket).unsqueeze(0).unsqueeze(0), tokens.of(slots_));
}

Context PaddedPass::context(Bucket bucket) const {
  Context context;
  context.add(std::array{SegmentId{}}, {by_layer(key_values_.narrow(2, 0, bucket.keys)), {{0, bucket.keys}}});
  return context;
}

void PaddedPass::fill(Bucket bucket, const Layout& layout, const Context& context) const {
  const Rows tokens{0, layout.rows.back().end()};
  tokens.of(cos_).copy_(layout.rotation.cos);
  tokens.of(sin_).copy_(layout.rotation.sin);
  slots_.copy_(at::arange(context.tokens(), context.tokens() + slots_.size(0), slots_.options()));
  fill_bias(bucket, layout);
  fill_context(bucket, context);
}

Encoding PaddedPass::take_encoding(const Layout& layout, const Context& context) const {
  return {
      by_layer(key_values_.narrow(2, context.tokens(), layout.rows.back().end()).clone(at::MemoryFormat::Contiguous)),
      layout.rows};
}

Tensor PaddedPass::bias_of(Bucket bucket) const {
  return bias_.narrow(0, 0, bucket.tokens * bucket.keys).view({bucket.tokens, bucket.keys});
}

void PaddedPass::fill_bias(Bucket bucket, const Layout& layout) const {
  const Tensor bias = bias_of(bucket).fill_(kHidden);
  bias.slice(0, layout.rows.back().end()).select(1, 0).zero_();  // so that the padding's softmax is a number
  for (const AttentionBlock& block : layout.plan.blocks()) {
    for (const Rows& run : block.keys) {
      const Tensor seen = block.queries.of(bias).narrow(1, run.begin, run.count);
      block.causal && &run == &block.keys.back() ? seen.triu_(1) : seen.zero_();
    }
  }
}

void PaddedPass::fill_context(Bucket bucket, const Context& context) const {
  // A hidden value is still multiplied by zero, so a NaN from a failed call must not stay.
  key_values_.slice(2, context.tokens(), bucket.keys).zero_();
  if (context.tokens() == 0) return;
  Tensors from;
  Tensors to;
  for (std::size_t index = 0; const KeyValues& layer : by_layer(key_values_)) {
    Rows rows;
    for (const KeyValues& piece : context.layer(index++)) {
      rows = {rows.end(), piece.keys.size(0)};
      from.insert(from.end(), {piece.keys, piece.values});
      to.insert(to.end(), {rows.of(layer.keys), rows.of(layer.values)});
    }
  }
  at::_foreach_copy_(to, from);
}

}  // namespace tvla
