#pragma once

#include "ops/linear.h"

namespace tvla {

/// Rows in E4M3, each of which stands for its values times its scale.
struct Fp8Rows {
  Tensor values;
  Tensor scales;  ///< float32 [rows, 1]
};

/// E4M3 weights and activations, multiplied by cuBLASLt on a GPU, with bf16 results and no calibration data.
///
/// Each input channel is first scaled so that its weights have unit size, which is exact. Then every output's weights
/// and every token get a scale of their own; E4M3's exponent holds the outliers that remain within a row.
class Fp8Linear final : public Linear {
 public:
  /// cuBLASLt wants both sizes to be multiples of 16.
  static bool accepts(const Tensor& weight) { return weight.size(0) % 16 == 0 && weight.size(1) % 16 == 0; }

  Fp8Linear(const Tensor& weight, const Tensor& bias);

  /// `x` is [tokens, inputs].
  Tensor operator()(const Tensor& x) const override;

  /// What each input is multiplied by before it is quantised.
  const Tensor& gains() const { return gains_; }
  std::int64_t outputs() const { return weight_.values.size(0); }
  Tensor multiply(const Fp8Rows& x) const;

 private:
  Tensor gains_;
  Fp8Rows weight_;
  Tensor bias_;
};

bool has_fp8(at::Device device);

}  // namespace tvla
