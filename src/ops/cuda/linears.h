#pragma once

#include <optional>

#include "ops/cuda/backend.h"

// The two forms of a bf16 weight on a GPU. Called directly, each is its plain definition.
namespace tvla::cuda {

/// For many tokens, which cuBLASLt multiplies.
class LibraryLinear final : public Linear {
 public:
  LibraryLinear(const Tensor& weight, const Tensor& bias);

  Tensor operator()(const Tensor& x) const override { return at::linear(x.to(at::kBFloat16), weight_, bias_); }

  std::int64_t outputs() const { return weight_.size(0); }
  bool has_bias() const { return bias_.defined(); }
  /// With a bias, cuBLASLt applies GELU before the sums leave its registers.
  Tensor with_gelu(const Tensor& x) const;

 private:
  Tensor weight_;
  Tensor bias_;
};

/// For few tokens: a weight with no bias, in the tiles that a ProductCall reads.
class FragmentLinear final : public Linear {
 public:
  static bool accepts(const Tensor& weight, const Tensor& bias);

  explicit FragmentLinear(const Tensor& weight);

  Tensor operator()(const Tensor& x) const override;

  /// The call for `tokens` that suits the card, without its input and output. There is none for a gated product that
  /// is too deep for one block.
  std::optional<ProductCall> plan(int tokens, bool gated, const Card& card) const;

 private:
  int outputs_;
  int depth_;
  Tensor tiles_;
};

}  // namespace tvla::cuda
