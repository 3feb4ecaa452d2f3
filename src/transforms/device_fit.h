#pragma once

#include "ops/tensor.h"
#include "transforms/image_fit.h"

namespace tvla {

/// What `fit.apply` gives, as [1, side, side, 3], computed by `device` while the caller goes on. The frame's bytes are
/// copied before this returns.
Tensor fit_on_device(const ImageFit& fit, const ImageView& frame, Flip flip, int side, at::Device device);

}  // namespace tvla
