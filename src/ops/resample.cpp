#include "ops/resample.h"

#include "ops/ops.h"

namespace tvla {
namespace {

/// From [sources, n, 3] to [outputs, n, 3].
Tensor filter_first_axis(const Tensor& image, const AxisFilter& filter, int fraction_bits) {
  const Tensor taps = filter.first.unsqueeze(1) + at::arange(filter.weights.size(1), filter.first.options());
  const Tensor terms = image.index_select(0, taps.flatten()) * filter.weights.view({-1, 1, 1});
  Tensor sums = terms.unflatten(0, filter.weights.sizes()).sum(1, false, filter.weights.scalar_type());
  if (fraction_bits == 0) return sums;
  return at::bitwise_right_shift(sums + (1 << (fraction_bits - 1)), fraction_bits);
}

}  // namespace

Tensor Ops::resample(const Tensor& bytes, const Resampling& resampling) const {
  const Tensor narrowed = filter_first_axis(bytes.transpose(0, 1), resampling.across, resampling.fraction_bits);
  Tensor content = filter_first_axis(narrowed.transpose(0, 1), resampling.down, resampling.fraction_bits);
  if (resampling.reverses_channels) content = content.flip(2);
  const std::int64_t right = resampling.side - resampling.left - content.size(1);
  const std::int64_t bottom = resampling.side - resampling.top - content.size(0);
  return at::constant_pad_nd(content.to(at::kFloat) / 255 * 2 - 1,
                             {0, 0, resampling.left, right, resampling.top, bottom}, resampling.padding)
      .unsqueeze(0);
}

Tensor resample(const Tensor& bytes, const Resampling& resampling) {
  return ops_for(bytes).resample(bytes, resampling);
}

}  // namespace tvla
