#include "transforms/device_fit.h"

#include <cstring>

#include "transforms/resampling.h"

namespace tvla {
namespace {

Tensor upload_frame(const ImageView& frame, at::Device device) {
  const Tensor staged = at::empty({frame.height, frame.width, 3}, at::dtype(at::kByte).pinned_memory(device.is_cuda()));
  const std::size_t row_bytes = std::size_t{3} * frame.width;
  for (int y = 0; y < frame.height; ++y)
    std::memcpy(staged.data_ptr<std::uint8_t>() + y * row_bytes, frame.row(y), row_bytes);
  return upload(staged, device);
}

/// From [sources, n, 3] to [outputs, n, 3].
template <typename Method>
Tensor resample_first_axis(const Tensor& image, int outputs, bool reversed) {
  const auto filter = Method::filter(static_cast<int>(image.size(0)), outputs, reversed);
  const Tensor taps =
      upload((at::tensor(filter.first).unsqueeze(1) + at::arange(filter.width)).flatten(), image.device());
  const Tensor weights = upload(at::tensor(filter.weights), image.device()).view({-1, 1, 1});
  Tensor sums =
      (image.index_select(0, taps) * weights).unflatten(0, {outputs, -1}).sum(1, false, weights.scalar_type());
  if constexpr (std::is_same_v<Method, Antialiased>) {
    return at::bitwise_right_shift(sums + (1 << (Method::kBits - 1)), Method::kBits).clamp_max(255);
  }
  return sums;
}

template <typename Method>
Tensor resample(const Tensor& image, Flip flip, ImageSize size) {
  const Tensor narrowed = resample_first_axis<Method>(image.transpose(0, 1), size.width, reverses_x(flip));
  return resample_first_axis<Method>(narrowed.transpose(0, 1), size.height, reverses_y(flip));
}

}  // namespace

Tensor fit_on_device(const ImageFit& fit, const ImageView& frame, Flip flip, int side, at::Device device) {
  check_frame(frame);
  const Letterbox box({frame.width, frame.height}, side);
  const Tensor bytes = upload_frame(frame, device);
  Tensor content = fit.resize == Resize::antialiased ? resample<Antialiased>(bytes, flip, box.content)
                                                     : resample<Bilinear>(bytes, flip, box.content);
  if (frame.order != ChannelOrder::rgb) content = content.flip(2);
  const std::int64_t right = side - box.left - box.content.width;
  const std::int64_t bottom = side - box.top - box.content.height;
  return at::constant_pad_nd(content.to(at::kFloat) / 255 * 2 - 1, {0, 0, box.left, right, box.top, bottom},
                             fit.padding)
      .unsqueeze(0);
}

}  // namespace tvla
