#pragma once

#include "data/recording.h"

namespace tvla {

struct Stretch {
  std::int64_t episode = 0;  ///< The dataset's own number.
  int first = 0;
  int frames = 0;
};

/// Where the robot stands still: half a second or more in which no state value moves by 0.2% of its range.
std::vector<Stretch> idle_stretches(const Recording& recording);

}  // namespace tvla
