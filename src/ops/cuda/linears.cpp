#include "ops/cuda/linears.h"

namespace tvla::cuda {
namespace {

Tensor bf16_copy(const Tensor& tensor) {
  return tensor.defined() ? tensor.to(at::kBFloat16, false, true, at::MemoryFormat::Contiguous) : tensor;
}

// What the slowest multiprocessor moves, in bytes, and so roughly how long the product and its reader take.
double cost_of(const ProductCall& call, const Card& card) {
  const int columns = call.groups * ProductCall::kOutputsPerWarp;
  const int depth = call.depth / call.parts();
  const int blocks = call.outputs / columns * call.parts();
  const int waves = (blocks + card.multiprocessors - 1) / card.multiprocessors;
  const double inputs = 2.0 * call.tokens * depth;
  const double sums = 4.0 * call.tokens * columns;
  const double arithmetic = 0.03 * call.tokens * depth * columns;
  return waves * (inputs + 2 * sums + arithmetic);
}

}  // namespace

LibraryLinear::LibraryLinear(const Tensor& weight, const Tensor& bias)
    : weight_(bf16_copy(weight)), bias_(bf16_copy(bias)) {}

Tensor LibraryLinear::with_gelu(const Tensor& x) const {
  if (x.is_cuda()) return at::_addmm_activation(bias_, x, weight_.t(), 1, 1, /*use_gelu=*/true);
  return at::gelu((*this)(x), "tanh");  // on the CPU, that function's GELU is not the tanh form
}

bool FragmentLinear::accepts(const Tensor& weight, const Tensor& bias) {
  return !bias.defined() && weight.size(0) % ProductCall::kOutputsPerWarp == 0 &&
         weight.size(1) % ProductCall::kDepthPerStep == 0;
}

// In a tile, lane 4 g + t has rows g and g + 8 of columns 2 t and 2 t + 1, and then the same of the columns 8 further
// on. So an output is (tile, upper row, g), an input is (tile, upper column, t, pair), and they are stored as (output
// tile, input tile, g, t, upper column, upper row, pair).
FragmentLinear::FragmentLinear(const Tensor& weight)
    : outputs_(static_cast<int>(weight.size(0))),
      depth_(static_cast<int>(weight.size(1))),
      tiles_(bf16_copy(weight.reshape({outputs_ / 16, 2, 8, depth_ / 16, 2, 4, 2}).permute({0, 3, 2, 5, 4, 1, 6}))) {}

Tensor FragmentLinear::operator()(const Tensor& x) const {
  return at::linear(x.to(at::kBFloat16), tiles_.permute({0, 5, 2, 1, 4, 3, 6}).reshape({outputs_, depth_}));
}

std::optional<ProductCall> FragmentLinear::plan(int tokens, bool gated, const Card& card) const {
  std::optional<ProductCall> best;
  ProductCall call{.tokens = tokens, .outputs = outputs_, .depth = depth_};
  call.weight = static_cast<const Bf16*>(tiles_.const_data_ptr());
  for (call.steps = 1; call.steps <= ProductCall::kMostSteps; call.steps *= 2) {
    for (call.groups = 1; call.groups <= ProductCall::kMostWarps; call.groups *= 2) {
      for (call.slices = ProductCall::kMostWarps / call.groups; call.slices > 0; --call.slices) {
        const bool tiles_evenly = outputs_ % (call.groups * ProductCall::kOutputsPerWarp) == 0 &&
                                  depth_ % (call.slices * call.steps * ProductCall::kDepthPerStep) == 0;
        if (!tiles_evenly || (gated && call.parts() > 1)) continue;
        call.tokens_per_block = ProductCall::kMostTokensPerBlock;
        while (call.shared_bytes() > card.shared_bytes) call.tokens_per_block /= 2;
        if (!best || cost_of(call, card) < cost_of(*best, card)) best = call;
      }
    }
  }
  return best;
}

}  // namespace tvla::cuda
