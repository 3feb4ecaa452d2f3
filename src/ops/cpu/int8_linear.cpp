// Weights and activations in 8 bits, with no calibration data.
//
// One scale a row cannot hold a value 10,000 times the rest, which pi0.5's late layers have. Two exact changes of basis
// come first, each undone by its counterpart on the other operand:
//   1. Each input channel is scaled so that its weights have unit size. What is then large among the activations is
//      large in the output too, so rounding errors stay small beside the output.
//   2. A Hadamard transform spreads every value over its whole block, which leaves no outliers on either side.

#include <numeric>

#include "core/random.h"
#include "ops/cpu/tiled_linear.h"

namespace tvla::cpu {
namespace {

constexpr int kLargest = 127;
constexpr int kZero = 128;  // of activations, which the hardware wants unsigned

std::int64_t padded(std::int64_t inputs) { return (inputs + kHadamardUnit - 1) / kHadamardUnit * kHadamardUnit; }

// With random signs, which keep the transform from gathering a constant or periodic row into one value.
std::vector<float> channel_sizes(const Tensor& weight) {
  constexpr std::int64_t kChannelsAtOnce = 512;
  const std::int64_t inputs = weight.size(1);
  const Values source = values_of(weight);
  std::vector<float> sizes(inputs);
  for_rows((inputs + kChannelsAtOnce - 1) / kChannelsAtOnce, weight.size(0), [&](std::int64_t part) {
    const std::int64_t first = part * kChannelsAtOnce;
    for (std::int64_t output = 0; output < weight.size(0); ++output) {
      const Values row = source + (output * inputs + first);
      simd().add(&sizes[first], row, row, &sizes[first], std::min(kChannelsAtOnce, inputs - first));
    }
  });
  for (std::uint64_t channel = 0; float& size : sizes)
    size = std::sqrt(size) * (mix_seed({channel++}) % 2 == 0 ? 1 : -1);
  return sizes;
}

class Int8Linear final : public TiledLinear {
 public:
  Int8Linear(const Tensor& weight, const Tensor& bias, at::ScalarType output_type)
      : TiledLinear(Operands::int8, weight.size(0), padded(weight.size(1)), bias, output_type),
        gains_(channel_sizes(weight)),
        steps_(weight.size(0)),
        offsets_(weight.size(0)) {
    std::vector<float> inverse_gains(gains_.size());
    std::ranges::transform(gains_, inverse_gains.begin(), [](float gain) { return gain == 0 ? 0 : 1 / gain; });
    const Values source = values_of(weight);
    const std::int64_t inputs = weight.size(1);
    const int largest = has_vnni() ? kLargest : kLargest / 2;
    pack([&](std::int64_t output, void* row) {
      steps_[output] =
          quantize(source + output * inputs, inverse_gains, largest, 0, row) / hadamard_size(padded(inputs));
      const auto* const levels = static_cast<const std::int8_t*>(row);
      offsets_[output] = kZero * std::reduce(levels, levels + padded(inputs), 0, [](int a, int b) { return a + b; });
    });
  }

 private:
  static float quantize(Values row, std::span<const float> gains, int largest, int zero, void* out) {
    thread_local Workspace workspace;
    const std::int64_t inputs = std::ssize(gains);
    return simd().quantize(row, gains.data(), inputs, padded(inputs), workspace.get<float>(padded(inputs)), largest,
                           zero, static_cast<std::uint8_t*>(out));
  }

  Input prepare(const Tensor& x) const override {
    const Tensor rows = x.contiguous();
    const std::int64_t inputs = rows.size(1);
    const std::int64_t stride = padded(inputs) + 64;  // rows a power of two apart would share a few cache sets
    Input input{recycled_tensor({rows.size(0), stride}, at::kByte), recycled_tensor({rows.size(0)}, at::kFloat)};
    const Values source = values_of(rows);
    auto* const levels = input.values.data_ptr<std::uint8_t>();
    auto* const steps = input.steps.data_ptr<float>();
    for_rows(rows.size(0), inputs, [&](std::int64_t row) {
      steps[row] = quantize(source + row * inputs, gains_, kLargest, kZero, levels + row * stride);
    });
    return input;
  }

  void restore(float* sums, const Input& input, std::int64_t row, Rows outputs) const override {
    simd().dequantize(sums, &offsets_[outputs.begin], static_cast<const float*>(input.steps.const_data_ptr())[row],
                      &steps_[outputs.begin], outputs.count);
  }

  std::vector<float> gains_;           // of each input
  std::vector<float> steps_;           // of each output
  std::vector<std::int32_t> offsets_;  // of each output: what the activations' zero adds to its sums
};

}  // namespace

std::unique_ptr<Linear> int8_linear(const Tensor& weight, const Tensor& bias, at::ScalarType output_type) {
  return std::make_unique<Int8Linear>(weight.contiguous(), bias, output_type);
}

}  // namespace tvla::cpu
