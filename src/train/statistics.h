#pragma once

#include <string>
#include <vector>

#include "transforms/normalizer.h"

namespace tvla {

/// No value that the statistics were taken of normalises to more than this, in size.
inline constexpr double kNormalizedBound = 10;

/// One dimension's part of a Normalizer.
struct Bounds {
  double low = 0;
  double range = 0;
  std::string remark;  ///< Why they are not the method's usual ones; empty if they are.
};

/// Exact, over all of `values`, which are not empty. The range is never under `min_range`.
Bounds fit_bounds(std::vector<float> values, Normalization method, double min_range);

}  // namespace tvla
