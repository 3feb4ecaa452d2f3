#include "control/watchdog.h"

namespace tvla {

std::optional<Status> Watchdog::check(std::uint64_t episode, double time, std::span<const double> state, int cycles) {
  const double seconds = cycles * settings_->options.period;
  since_start_ += seconds;
  if (!is_valid(state)) return Status::invalid_state;
  if (cycles < 0 || cycles > kMostCyclesInATick || !clock_agrees(time, seconds)) return Status::clock_jump;
  if (exchange_->failed_episode == episode) return exchange_->failure.load();
  if (!worker_responds(seconds)) return Status::worker_stalled;
  return check_cameras(time);
}

bool Watchdog::is_valid(std::span<const double> state) const {
  return are_within(state, settings_->plausible_state) || (state.empty() && !settings_->info.uses_state);
}

bool Watchdog::clock_agrees(double time, double seconds) {
  if (!last_time_) {
    last_time_ = time;
    return std::isfinite(time);
  }
  since_time_changed_ += seconds;
  const double advance = time - *last_time_;
  const bool agrees = advance >= 0 && std::abs(advance - since_time_changed_) <= settings_->options.clock_tolerance;
  if (advance > 0) since_time_changed_ = 0;
  last_time_ = time;
  return agrees;
}

bool Watchdog::worker_responds(double seconds) {
  const std::uint64_t heartbeat = exchange_->heartbeat.load(std::memory_order_relaxed);
  since_heartbeat_ = heartbeat == heartbeat_ ? since_heartbeat_ + seconds : 0;
  heartbeat_ = heartbeat;
  return since_heartbeat_ <= settings_->options.worker_timeout;
}

std::optional<Status> Watchdog::check_cameras(double time) const {
  const double timeout = settings_->options.camera_timeout;
  for (std::size_t i = 0; i < exchange_->newest_frame.size(); ++i) {
    const double captured = exchange_->newest_frame[i];
    // An optional camera may stay away for a whole episode, but may not fail in the middle of one.
    if (std::isnan(captured) && settings_->info.cameras[i].optional) continue;
    const double age = std::isnan(captured) ? since_start_ : time - captured;
    if (age > timeout) return Status::camera_frozen;
    if (age < -timeout) return Status::clock_jump;
  }
  return std::nullopt;
}

}  // namespace tvla
