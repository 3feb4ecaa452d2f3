#pragma once

#include <span>
#include <vector>

#include "core/config.h"

namespace tvla {

/// Where the bounds came from. It changes no arithmetic, but other projects' files need to know.
/// With `missing` bounds, weights can be trained but not run.
enum class Normalization { identity, quantile, min_max, mean_std, missing };

inline constexpr Named<Normalization> kNormalizations[] = {{"identity", Normalization::identity},
                                                           {"quantile", Normalization::quantile},
                                                           {"min_max", Normalization::min_max},
                                                           {"mean_std", Normalization::mean_std},
                                                           {"missing", Normalization::missing}};

/// y = 2 (x - low) / range - 1 in each dimension, never clipped. Any guard against a zero range is part of `range`;
/// for a mean and deviation, low = mean - std and range = 2 std.
struct Normalizer {
  Normalization method = Normalization::identity;
  std::vector<double> low;
  std::vector<double> range;

  static Normalizer identity(std::size_t width);
  /// Rejects bounds that are missing, not `width` long, or not a positive range.
  static Normalizer read(const Config& section, std::size_t width);
  Json to_json() const;

  /// In place, on any number of rows.
  void apply(std::span<double> rows) const;
  void undo(std::span<double> rows) const;
};

}  // namespace tvla
