#include "transforms/image_fit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/errors.h"
#include "transforms/resampling.h"

namespace tvla {
namespace {

constexpr int kMaxSide = 16384;  // px

float to_model_range(float byte) { return byte / 255 * 2 - 1; }

// Rows are resampled across in bands, one row to a vector lane, since they all have the same taps.
constexpr int kBand = 16;
using PixelColumn = std::array<std::uint32_t, kBand>;  // a pixel's three bytes in each, the first lowest

[[gnu::always_inline]] inline void gather_band(const ImageView& frame, std::span<const int> sources,
                                               std::span<PixelColumn> columns) {
  static_assert(std::endian::native == std::endian::little);
  const std::uint8_t* rows[kBand];
  for (std::size_t lane = 0; lane < kBand; ++lane) rows[lane] = frame.row(sources[std::min(lane, sources.size() - 1)]);
  const std::size_t last = columns.size() - 1;
  for (std::size_t x = 0; x < last; ++x) {
    for (int lane = 0; lane < kBand; ++lane) std::memcpy(&columns[x][lane], rows[lane] + 3 * x, 4);
  }
  for (int lane = 0; lane < kBand; ++lane) std::memcpy(&columns[last][lane], rows[lane] + 3 * last, 3);
}

/// `out` gets the band's rows, one after another.
template <typename Method>
[[gnu::always_inline]] inline void resample_band(std::span<const PixelColumn> columns,
                                                 const Filter<typename Method::Weight>& filter, int red,
                                                 typename Method::Value* out) {
  const std::size_t values = 3 * filter.first.size();
  for (std::size_t x = 0; x < filter.first.size(); ++x) {
    for (int channel = 0; channel < 3; ++channel) {
      const int shift = 8 * (red == 0 ? channel : 2 - channel);
      typename Method::Weight sums[kBand] = {};
      for (int tap = 0; tap < filter.width; ++tap) {
        const auto weight = filter.weights[x * filter.width + tap];
        const PixelColumn& column = columns[filter.first[x] + tap];
        for (int lane = 0; lane < kBand; ++lane) sums[lane] += weight * static_cast<int>(column[lane] >> shift & 255);
      }
      typename Method::Value finished[kBand];
      for (int lane = 0; lane < kBand; ++lane) finished[lane] = Method::finish(sums[lane]);
      for (int lane = 0; lane < kBand; ++lane) out[lane * values + 3 * x + channel] = finished[lane];
    }
  }
}

// Across, then down. Source rows that no output row uses cost nothing.
template <typename Method>
[[gnu::always_inline]] inline void resample_rows(const ImageView& frame, Flip flip, const Letterbox& box, int side,
                                                 float* out) {
  const auto across = Method::filter(frame.width, box.content.width, reverses_x(flip));
  const auto down = Method::filter(frame.height, box.content.height, reverses_y(flip));
  std::vector<int> place(frame.height, -1);  // of each used source row in `rows`
  std::vector<int> used;
  for (int i = 0; i < std::ssize(down.weights); ++i) {
    const int source = down.first[i / down.width] + i % down.width;
    if (down.weights[i] == 0 || place[source] >= 0) continue;
    place[source] = static_cast<int>(used.size());
    used.push_back(source);
  }
  const std::size_t values = std::size_t{3} * box.content.width;
  std::vector<typename Method::Value> rows((used.size() + kBand) * values);
  std::vector<PixelColumn> columns(frame.width);
  for (int first = 0; first < std::ssize(used); first += kBand) {
    gather_band(frame, std::span(used).subspan(first), columns);
    resample_band<Method>(columns, across, frame.order == ChannelOrder::rgb ? 0 : 2, &rows[first * values]);
  }
  std::vector<typename Method::Weight> sums(values);
  for (int y = 0; y < box.content.height; ++y) {
    std::ranges::fill(sums, 0);
    for (int tap = 0; tap < down.width; ++tap) {
      const auto weight = down.weights[y * down.width + tap];
      if (weight == 0) continue;
      const auto* const row = &rows[place[down.first[y] + tap] * values];
      for (std::size_t i = 0; i < values; ++i) sums[i] += weight * row[i];
    }
    float* const line = out + 3 * ((box.top + y) * side + box.left);
    for (std::size_t i = 0; i < values; ++i) line[i] = to_model_range(Method::finish(sums[i]));
  }
}

#ifdef __x86_64__
// The baseline instruction set cannot multiply vectors of 32-bit integers.
template <typename Method>
[[gnu::target("avx2")]] void resample_avx2(const ImageView& frame, Flip flip, const Letterbox& box, int side,
                                           float* out) {
  resample_rows<Method>(frame, flip, box, side, out);
}
#endif

template <typename Method>
void resample(const ImageView& frame, Flip flip, const Letterbox& box, int side, float* out) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return resample_avx2<Method>(frame, flip, box, side, out);
#endif
  resample_rows<Method>(frame, flip, box, side, out);
}

}  // namespace

void check_frame(const ImageView& frame) {
  if (frame.data == nullptr || frame.width < 1 || frame.height < 1 || frame.width > kMaxSide ||
      frame.height > kMaxSide) {
    reject("a frame needs pixels and from 1 to {} of them a side, but is {} x {}", kMaxSide, frame.width, frame.height);
  }
  if (frame.row_bytes() < std::size_t{3} * frame.width) {
    reject("a frame {} pixels wide needs a stride of at least {} bytes, not {}", frame.width, 3 * frame.width,
           frame.stride);
  }
}

void ImageFit::apply(const ImageView& frame, Flip flip, int side, std::span<float> out) const {
  check_frame(frame);
  if (frame.width == side && frame.height == side && flip == Flip::none && frame.order == ChannelOrder::rgb) {
    for (int y = 0; y < side; ++y)
      std::transform(frame.row(y), frame.row(y) + 3 * side, &out[3 * y * side], to_model_range);
    return;
  }
  const Letterbox box({frame.width, frame.height}, side);
  std::ranges::fill(out, static_cast<float>(padding));
  resize == Resize::antialiased ? resample<Antialiased>(frame, flip, box, side, out.data())
                                : resample<Bilinear>(frame, flip, box, side, out.data());
}

}  // namespace tvla
