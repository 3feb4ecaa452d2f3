#pragma once

#include <optional>
#include <span>

#include "control/exchange.h"

namespace tvla {

/// Looks for faults of the state, the clock and the worker, on the control thread, through one episode.
/// It measures waiting in cycles, so a broken clock cannot hide a second fault.
class Watchdog {
 public:
  /// A robot has given up by then, and the bound keeps the cost of a tick bounded too.
  static constexpr int kMostCyclesInATick = 50;

  Watchdog(const ControlSettings& settings, const Exchange& exchange) : settings_(&settings), exchange_(&exchange) {}

  std::optional<Status> check(std::uint64_t episode, double time, std::span<const double> state, int cycles);

 private:
  bool is_valid(std::span<const double> state) const;
  bool clock_agrees(double time, double seconds);
  bool worker_responds(double seconds);

  const ControlSettings* settings_;
  const Exchange* exchange_;
  std::optional<double> last_time_;
  std::uint64_t heartbeat_ = 0;
  double since_time_changed_ = 0;
  double since_heartbeat_ = 0;
};

}  // namespace tvla
