#pragma once

#include "ops/cpu/matmul.h"
#include "ops/cpu/memory.h"
#include "ops/linear.h"

namespace tvla::cpu {

/// A weight cut by output into tiles that oneDNN has packed. A thread multiplies by one tile, then adds the bias,
/// activates and rounds while the sums are in its cache. Formats differ only in what they do before and after.
class TiledLinear : public Linear {
 public:
  Tensor operator()(const Tensor& x) const final { return activated(x, Activation::none); }
  Tensor activated(const Tensor& x, Activation activation) const final;

 protected:
  /// The left operand, [rows, depth], and what each row's sums are to be multiplied by, if anything.
  struct Input {
    Tensor values;
    Tensor steps;
  };

  TiledLinear(Operands operands, std::int64_t outputs, std::int64_t depth, Tensor bias, at::ScalarType output_type);

  /// Call once. `write(output, row)` gives one output's `depth` weights in the operands' type; it runs on many threads.
  void pack(const std::function<void(std::int64_t, void*)>& write);

  virtual Input prepare(const Tensor& x) const = 0;
  /// Turns one row of a tile's sums into float32, in place.
  virtual void restore(float* /*sums*/, const Input& /*input*/, std::int64_t /*row*/, Rows /*outputs*/) const {}

 private:
  Rows outputs_of(std::int64_t tile) const;
  void multiply(const Input& input, Rows rows, std::int64_t tile, float* sums) const;

  Operands operands_;
  std::int64_t outputs_;
  std::int64_t depth_;
  std::int64_t tile_width_;
  std::int64_t tiles_;
  std::int64_t tile_bytes_ = 0;
  Tensor packed_;
  Tensor bias_;
  at::ScalarType output_type_;
};

/// float32 or bf16 operands.
std::unique_ptr<Linear> float_linear(const Tensor& weight, const Tensor& bias, at::ScalarType type);
std::unique_ptr<Linear> int8_linear(const Tensor& weight, const Tensor& bias, at::ScalarType output_type);

}  // namespace tvla::cpu
