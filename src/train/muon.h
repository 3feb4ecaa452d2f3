#pragma once

#include "ops/tensor.h"

namespace tvla {

/// Muon's update for the hidden matrices: Nesterov momentum, made nearly orthogonal, at the size of an AdamW update.
class Muon {
 public:
  struct Matrix {
    Tensor value;
    Tensor direction;  ///< The gradient with its momentum, when `step` is called.
  };

  Muon(std::span<const Matrix> matrices, at::ScalarType compute_type);

  void step(double rate) const;

 private:
  /// Matrices of one shape, wider than tall, that are multiplied together.
  struct Group {
    Tensors values;
    Tensors directions;
  };

  std::vector<Group> groups_;
  at::ScalarType compute_type_;
};

/// Brings the singular values of each of [matrices, rows, columns >= rows] close to one, by Newton-Schulz iteration.
Tensor orthogonalize(const Tensor& matrices, at::ScalarType compute_type);

}  // namespace tvla
