#pragma once

#include "ops/tensor.h"

namespace tvla {

/// Each output pixel of one axis is a weighted sum of consecutive source pixels.
struct AxisFilter {
  Tensor first;    ///< int32 [outputs]
  Tensor weights;  ///< [outputs, taps]: float32, or int32 in fixed point.
};

/// How a frame becomes the model's square image; transforms/image_fit.h makes the choices.
struct Resampling {
  AxisFilter across;
  AxisFilter down;
  int fraction_bits = 0;  ///< Of fixed-point weights, with which each axis's sums are rounded to bytes.
  bool reverses_channels = false;
  int side = 0;  ///< px
  int left = 0;  ///< px of padding
  int top = 0;
  double padding = 0;
};

/// From bytes [height, width, 3] to float32 [1, side, side, 3] in [-1, 1].
Tensor resample(const Tensor& bytes, const Resampling& resampling);

}  // namespace tvla
