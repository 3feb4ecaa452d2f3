#pragma once

#include "ops/linear.h"

namespace tvla {

/// E4M3 weights and activations, multiplied by cuBLASLt on a GPU, with bf16 results and no calibration data.
///
/// Each input channel is first scaled so that its weights have unit size, which is exact. Then every output's weights
/// and every token get a scale of their own; E4M3's exponent holds the outliers that remain within a row.
class Fp8Linear final : public Linear {
 public:
  Fp8Linear(const Tensor& weight, Tensor bias);

  Tensor operator()(const Tensor& x) const override;

 private:
  Tensor gains_;   // of each input
  Tensor weight_;  // [outputs, inputs], both padded
  Tensor steps_;   // of each output
  Tensor bias_;
  Tensor one_;
};

bool has_fp8(at::Device device);

}  // namespace tvla
