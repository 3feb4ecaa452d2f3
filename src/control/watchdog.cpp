#include "control/watchdog.h"

namespace tvla {

std::optional<Status> Watchdog::check(std::uint64_t episode, double time, std::span<const double> state, int cycles) {
  const double seconds = cycles * settings_->options.period;
  if (!is_valid(state)) return Status::invalid_state;
  if (cycles < 0 || cycles > kMostCyclesInATick || !clock_agrees(time, seconds)) return Status::clock_jump;
  if (exchange_->failed_episode == episode) return exchange_->failure.load();
  if (!worker_responds(seconds)) return Status::worker_stalled;
  return std::nullopt;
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

}  // namespace tvla
