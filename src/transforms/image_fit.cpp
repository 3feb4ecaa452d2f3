#include "transforms/image_fit.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr int kMaxSide = 16384;  // px
constexpr int kPillowBits = 22;  // of its fixed-point weights

/// Each output pixel of one axis is a weighted sum of `width` consecutive source pixels.
template <typename Weight>
struct Filter {
  int width = 0;
  std::vector<int> first;
  std::vector<Weight> weights;  // [outputs, width]

  Filter(int taps, int sources, int outputs)
      : width(std::min(taps, sources)), first(outputs), weights(std::size_t{1} * outputs * width) {}

  // Taps are given as for the flipped frame, and stored for the frame as it is.
  void set(int output, int start, std::span<const Weight> taps, int sources, bool reversed) {
    const int lowest = reversed ? sources - start - static_cast<int>(taps.size()) : start;
    first[output] = std::min(lowest, sources - width);
    Weight* const row = &weights[std::size_t{1} * output * width] + (lowest - first[output]);
    reversed ? std::reverse_copy(taps.begin(), taps.end(), row) : std::copy(taps.begin(), taps.end(), row);
  }
};

struct Antialiased {
  using Weight = std::int32_t;
  using Value = std::uint8_t;

  static Filter<Weight> filter(int sources, int outputs, bool reversed) {
    const double scale = static_cast<double>(sources) / outputs;
    const double support = std::max(scale, 1.0);
    Filter<Weight> filter(static_cast<int>(std::ceil(2 * support)) + 1, sources, outputs);
    std::vector<Weight> taps;
    for (int i = 0; i < outputs; ++i) {
      const double centre = (i + 0.5) * scale;
      const int begin = std::max(0, static_cast<int>(std::floor(centre - support + 0.5)));
      const int end = std::min(sources, static_cast<int>(std::floor(centre + support + 0.5)));
      const auto triangle = [&](int j) { return std::max(0.0, 1 - std::abs((j - centre + 0.5) * (1 / support))); };
      double sum = 0;
      for (int j = begin; j < end; ++j) sum += triangle(j);
      taps.clear();
      for (int j = begin; j < end; ++j)
        taps.push_back(static_cast<Weight>(std::lround(triangle(j) / sum * (1 << kPillowBits))));
      filter.set(i, begin, taps, sources, reversed);
    }
    return filter;
  }
  static Value finish(Weight sum) { return std::min((sum + (1 << (kPillowBits - 1))) >> kPillowBits, 255); }
};

struct Bilinear {
  using Weight = float;
  using Value = float;

  static Filter<Weight> filter(int sources, int outputs, bool reversed) {
    const float scale = static_cast<float>(sources) / static_cast<float>(outputs);
    Filter<Weight> filter(2, sources, outputs);
    for (int i = 0; i < outputs; ++i) {
      const float centre = std::max(0.0F, std::fma(scale, static_cast<float>(i) + 0.5F, -0.5F));
      const int begin = std::min(static_cast<int>(centre), sources - 1);
      const float fraction = begin + 1 < sources ? centre - static_cast<float>(begin) : 0;
      const Weight taps[] = {1 - fraction, fraction};
      filter.set(i, begin, std::span(taps).first(begin + 1 < sources ? 2 : 1), sources, reversed);
    }
    return filter;
  }
  static Value finish(Weight sum) { return sum; }
};

float to_model_range(float byte) { return byte / 255 * 2 - 1; }

template <typename Method>
void resample_row(const std::uint8_t* row, const Filter<typename Method::Weight>& filter, int red,
                  typename Method::Value* out) {
  const auto* weight = filter.weights.data();
  for (const int first : filter.first) {
    typename Method::Weight sums[3] = {};
    for (const std::uint8_t* pixel = row + 3 * first; pixel != row + 3 * (first + filter.width); pixel += 3, ++weight) {
      for (int channel = 0; channel < 3; ++channel) sums[channel] += *weight * pixel[channel];
    }
    for (const int channel : {red, 1, 2 - red}) *out++ = Method::finish(sums[channel]);
  }
}

// Across, then down. A source row is resampled when an output row first needs it, so unused rows cost nothing.
template <typename Method>
void resample(const ImageView& frame, Flip flip, const Letterbox& box, int side, float* out) {
  const auto across = Method::filter(frame.width, box.content.width, reverses_x(flip));
  const auto down = Method::filter(frame.height, box.content.height, reverses_y(flip));
  const std::size_t values = std::size_t{3} * box.content.width;
  std::vector<typename Method::Value> rows(down.width * values);  // a ring of the rows that one output row spans
  std::vector<int> row_in_slot(down.width, -1);
  std::vector<typename Method::Weight> sums(values);
  for (int y = 0; y < box.content.height; ++y) {
    std::ranges::fill(sums, 0);
    for (int tap = 0; tap < down.width; ++tap) {
      const auto weight = down.weights[y * down.width + tap];
      if (weight == 0) continue;
      const int source = down.first[y] + tap;
      auto* const row = &rows[source % down.width * values];
      if (std::exchange(row_in_slot[source % down.width], source) != source) {
        resample_row<Method>(frame.row(source), across, frame.order == ChannelOrder::rgb ? 0 : 2, row);
      }
      for (std::size_t i = 0; i < values; ++i) sums[i] += weight * row[i];
    }
    std::ranges::transform(sums, out + 3 * ((box.top + y) * side + box.left),
                           [](auto sum) { return to_model_range(Method::finish(sum)); });
  }
}

}  // namespace

void ImageFit::apply(const ImageView& frame, Flip flip, int side, std::span<float> out) const {
  if (frame.data == nullptr || frame.width < 1 || frame.height < 1 || frame.width > kMaxSide ||
      frame.height > kMaxSide) {
    reject("a frame needs pixels and from 1 to {} of them a side, but is {} x {}", kMaxSide, frame.width, frame.height);
  }
  if (frame.row_bytes() < std::size_t{3} * frame.width) {
    reject("a frame {} pixels wide needs a stride of at least {} bytes, not {}", frame.width, 3 * frame.width,
           frame.stride);
  }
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
