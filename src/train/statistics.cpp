#include "train/statistics.h"

#include <cmath>
#include <numeric>

namespace tvla {
namespace {

/// Interpolates between neighbours in the sorted order, as NumPy does.
double quantile(std::vector<float>& values, double share) {
  const double position = share * (values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::ranges::nth_element(values, below);
  const float above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return std::lerp(static_cast<double>(*below), static_cast<double>(above), position - std::floor(position));
}

Bounds around(double middle, double half, std::string remark = {}) {
  return {middle - half, 2 * half, std::move(remark)};
}

Bounds usual_bounds(std::vector<float>& values, Normalization method) {
  if (method == Normalization::mean_std) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
    double squares = 0;
    for (const float value : values) squares += (value - mean) * (value - mean);
    return around(mean, std::sqrt(squares / values.size()));
  }
  const double tail = method == Normalization::quantile ? 0.01 : 0;
  const double low = quantile(values, tail);
  return {low, quantile(values, 1 - tail) - low};
}

}  // namespace

Bounds fit_bounds(std::vector<float> values, Normalization method, double min_range) {
  const auto [least, most] = std::ranges::minmax(values);
  const double spread = static_cast<double>(most) - least;
  if (spread < min_range) {
    return around(least + spread / 2, min_range / 2,
                  spread == 0 ? "is constant" : fmt::format("hardly moves (by {:.2g} in all)", spread));
  }
  Bounds bounds = usual_bounds(values, method);
  if (bounds.range < min_range) return {least, spread, "moves in very few frames, so it is scaled by its extremes"};

  const double middle = bounds.low + bounds.range / 2;
  const double farthest = std::max(most - middle, middle - least);
  if (farthest <= kNormalizedBound * bounds.range / 2) return bounds;
  return around(middle, farthest / kNormalizedBound,
                fmt::format("has outliers (from {:.4g} to {:.4g}), so its range was widened", least, most));
}

}  // namespace tvla
