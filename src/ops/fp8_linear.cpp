#include "ops/fp8_linear.h"

namespace tvla {
namespace {

constexpr double kLargest = 448;
constexpr double kTiny = 1e-30;          // keeps a row of zeros from dividing by zero
constexpr std::int64_t kAlignment = 16;  // that cuBLASLt wants of every size but the tokens

std::int64_t padding(std::int64_t size) { return (kAlignment - size % kAlignment) % kAlignment; }

/// The levels, padded, and the value of one level in each row.
std::pair<Tensor, Tensor> quantize(const Tensor& rows, std::int64_t extra_rows) {
  const Tensor steps = rows.abs().amax(1, true) / kLargest;
  const Tensor levels = at::constant_pad_nd(rows / steps.clamp_min(kTiny), {0, padding(rows.size(1)), 0, extra_rows});
  return {levels.clamp(-kLargest, kLargest).to(at::kFloat8_e4m3fn), steps};
}

}  // namespace

Fp8Linear::Fp8Linear(const Tensor& weight, Tensor bias)
    : gains_(weight.to(at::kFloat).square().mean(0).sqrt()),
      bias_(std::move(bias)),
      one_(at::ones({}, gains_.options())) {
  std::tie(weight_, steps_) = quantize(weight / gains_.clamp_min(kTiny), padding(weight.size(0)));
}

Tensor Fp8Linear::operator()(const Tensor& x) const {
  const auto [levels, steps] = quantize(x.reshape({-1, x.size(-1)}) * gains_, 0);
  const Tensor sums = at::_scaled_mm(levels, weight_.t(), one_, one_, {}, {}, at::kFloat).narrow(1, 0, steps_.size(0));
  const Tensor y = sums * steps * steps_.t();
  at::DimVector shape(x.sizes());
  shape.back() = steps_.size(0);
  return (bias_.defined() ? y + bias_ : y).to(at::kBFloat16).view(shape);
}

bool has_fp8(at::Device device) {
  if (!device.is_cuda()) return false;
  try {
    const Tensor ones = at::ones({kAlignment, kAlignment}, device);
    return Fp8Linear(ones, {})(ones).defined();
  } catch (const c10::Error&) {
    return false;  // LibTorch's own test of the GPU's generation
  }
}

}  // namespace tvla
