#pragma once

#include <deque>

#include "runtime/frame.h"

namespace tvla {

/// The frames in the past slots of a window, oldest first.
struct Past {
  std::vector<std::shared_ptr<Frame>> frames;  ///< Null where there is none.
  int missing = 0;                             ///< Slots after the history's start for which nothing was observed.
  /// How many of the slots, from the oldest, no later observation can change.
  std::size_t settled = 0;
};

/// The recent frames of an episode, from which history is chosen by timestamp. Its size is bounded by the method's
/// reach.
class Timeline {
 public:
  Timeline(const History& history, double fps) : history_(&history), fps_(fps) {}

  /// Whether a frame at `time` could ever be chosen; it is not if it follows the last within a fraction of a frame.
  bool wants(double time) const;
  void add(std::shared_ptr<Frame> frame);
  void clear();

  /// For a call whose observation is at `time`.
  Past past_of(double time) const;

 private:
  const History* history_;
  double fps_;
  std::optional<double> start_;  // s
  std::deque<std::shared_ptr<Frame>> frames_;
};

}  // namespace tvla
