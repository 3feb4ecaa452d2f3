#include "train/autograd.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_set>

namespace tvla {
namespace {

using torch::autograd::AutogradContext;

bool wants_gradient(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

Tensors wanting_gradients(Tensors tensors) {
  std::erase_if(tensors, std::not_fn(wants_gradient));
  return tensors;
}

/// A layer cut off from the graph around it.
struct IsolatedLayer : torch::CustomClassHolder {
  LayerFunction layer;
  Tensors inputs;   // leaves of their own
  Tensors sources;  // what the outputs depend on: those inputs that want gradients, then the parameters
  Tensors outputs;  // detached, until the forward pass has handed them on
};

struct Recomputed : torch::autograd::Function<Recomputed> {
  static Tensors forward(AutogradContext* context, at::TensorList /*sources*/,
                         const c10::intrusive_ptr<IsolatedLayer>& isolated) {
    context->saved_data["layer"] = c10::IValue::make_capsule(isolated);
    return std::exchange(isolated->outputs, {});
  }

  static Tensors backward(AutogradContext* context, const Tensors& output_gradients) {
    const auto isolated = c10::static_intrusive_pointer_cast<IsolatedLayer>(context->saved_data["layer"].toCapsule());
    context->saved_data.clear();
    const at::AutoGradMode recording(true);
    Tensors gradients = torch::autograd::grad(wanting_gradients(isolated->layer(isolated->inputs)), isolated->sources,
                                              output_gradients, false, false, /*allow_unused=*/true);
    gradients.emplace_back();  // for the layer itself
    return gradients;
  }
};

class Listener final : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit Listener(std::function<void()> call) : call_(std::move(call)) {}
  void operator()(const Tensor& /*leaf*/) override { call_(); }

 private:
  std::function<void()> call_;
};

}  // namespace

Tensors leaves_below(const Tensors& outputs) {
  std::vector<torch::autograd::Node*> pending;
  std::unordered_set<torch::autograd::Node*> seen{nullptr};
  const auto reach = [&](torch::autograd::Node* node) {
    if (seen.insert(node).second) pending.push_back(node);
  };
  for (const Tensor& output : wanting_gradients(outputs)) reach(output.grad_fn().get());

  Tensors leaves;
  while (!pending.empty()) {
    torch::autograd::Node* const node = pending.back();
    pending.pop_back();
    if (const auto* sink = dynamic_cast<torch::autograd::AccumulateGrad*>(node)) leaves.push_back(sink->variable);
    for (const torch::autograd::Edge& edge : node->next_edges()) reach(edge.function.get());
  }
  return leaves;
}

Tensors run_recomputed(const LayerFunction& layer, const Tensors& inputs) {
  const auto isolated = c10::make_intrusive<IsolatedLayer>();
  isolated->layer = layer;
  for (const Tensor& input : inputs) {
    isolated->inputs.push_back(wants_gradient(input) ? input.detach().set_requires_grad(true) : input);
  }
  // This pass records its graph too, which names the layer's parameters and is dropped on return.
  Tensors outputs = layer(isolated->inputs);
  for (const Tensor& output : wanting_gradients(outputs)) isolated->outputs.push_back(output.detach());
  if (isolated->outputs.empty()) return outputs;

  Tensors sources = wanting_gradients(inputs);
  isolated->sources = wanting_gradients(isolated->inputs);
  for (const Tensor& leaf : leaves_below(outputs)) {
    if (std::ranges::any_of(isolated->inputs, [&](const Tensor& input) { return input.is_same(leaf); })) continue;
    sources.push_back(leaf);
    isolated->sources.push_back(leaf);
  }

  const Tensors attached = Recomputed::apply(at::TensorList(sources), isolated);
  auto next = attached.begin();
  for (Tensor& output : outputs) {
    if (wants_gradient(output)) output = *next++;
  }
  return outputs;
}

void on_gradient(const Tensor& leaf, std::function<void()> listener) {
  torch::autograd::impl::set_post_acc_grad_hooks(leaf, std::make_unique<Listener>(std::move(listener)));
}

}  // namespace tvla
