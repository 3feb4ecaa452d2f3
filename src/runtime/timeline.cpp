#include "runtime/timeline.h"

#include <cmath>

namespace tvla {
namespace {

// Both in frames.
constexpr double kClosestKept = 0.25;
constexpr double kRounding = 1e-3;

}  // namespace

bool Timeline::wants(double time) const {
  return history_->needs().reach > 0 && (frames_.empty() || (time - frames_.back()->time) * fps_ >= kClosestKept);
}

void Timeline::add(std::shared_ptr<Frame> frame) {
  if (!wants(frame->time)) return;
  if (!start_) start_ = frame->time;
  const double oldest_useful = frame->time - (history_->needs().reach + history_->needs().tolerance + 1) / fps_;
  frames_.push_back(std::move(frame));
  while (frames_.front()->time < oldest_useful) frames_.pop_front();
}

void Timeline::clear() {
  start_.reset();
  frames_.clear();
}

Past Timeline::past_of(double time) const {
  const std::int64_t elapsed = std::llround((time - start_.value_or(time)) * fps_);
  Past past;
  for (const int offset : history_->offsets(elapsed)) {
    std::shared_ptr<Frame>& chosen = past.frames.emplace_back();
    if (offset > elapsed) {
      ++past.settled;
      continue;
    }
    const auto frames_late = [&](const std::shared_ptr<Frame>& frame) { return (frame->time - time) * fps_ + offset; };
    double best = history_->needs().tolerance + 2 * kRounding;
    for (const std::shared_ptr<Frame>& frame : frames_) {
      const double distance = std::abs(frames_late(frame));
      const bool is_past = (time - frame->time) * fps_ >= kClosestKept;
      if (distance < best - kRounding && is_past && std::ranges::count(past.frames, frame) == 0) {
        best = distance;
        chosen = frame;
      }
    }
    if (!chosen) ++past.missing;
    if (frames_late(frames_.back()) > -0.5) ++past.settled;
  }
  return past;
}

}  // namespace tvla
