#pragma once

#include <optional>
#include <span>
#include <vector>

#include "control/exchange.h"

namespace tvla {

/// Looks for a camera that has failed, on the control thread: its frames are late, or they all hold one picture
/// although the arm has moved. Only its constructor allocates.
class CameraWatch {
 public:
  CameraWatch(const ControlSettings& settings, const Exchange& exchange);

  void begin_episode(std::uint64_t episode, std::span<const double> command);
  /// `seconds` have passed since the last check, in cycles. `command` is the last position sent.
  std::optional<Status> check(double time, double seconds, std::span<const double> command,
                              std::span<const double> state);

 private:
  /// What a camera has been sending since it last changed.
  struct Picture {
    std::uint64_t number = 0;
    std::uint64_t first_move = 0;  // `moves_` when it came
    double outdated_for = 0;       // s since the arm left the place that it shows
  };

  void count_moves(std::span<const double> command, std::span<const double> state);
  std::optional<Status> check_camera(std::size_t camera, double time, double seconds);

  const ControlSettings& settings_;
  const Exchange& exchange_;
  std::vector<double> visible_step_;  // for each action, the least change of position that counts as a move

  std::uint64_t episode_ = 0;
  double since_start_ = 0;
  std::uint64_t moves_ = 0;
  std::vector<double> command_at_move_;
  std::vector<double> state_at_move_;
  std::vector<Picture> pictures_;
};

}  // namespace tvla
