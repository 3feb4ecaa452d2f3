// As much of libfranka's interface as examples/franka_loop.h uses, over an arm that is wherever it is told to be.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

// NOLINTBEGIN(readability-identifier-naming): the names are libfranka's
namespace franka {

inline constexpr double kMaxCutoffFrequency = 1000;
enum class ControllerMode { kJointImpedance };

struct Duration {
  std::uint64_t milliseconds = 0;
  std::uint64_t toMSec() const { return milliseconds; }
};

struct RobotState {
  std::array<double, 7> q{};
  std::array<double, 7> q_d{};
};

struct JointPositions {
  explicit JointPositions(const std::array<double, 7>& positions) : q(positions) {}
  std::array<double, 7> q;
  bool motion_finished = false;
};

struct Robot {
  RobotState state;
  /// The test's part: it sees each command with the period before it, and returns the next period.
  std::function<Duration(const JointPositions&, Duration)> between_cycles;

  void control(const std::function<JointPositions(const RobotState&, Duration)>& callback, ControllerMode /*mode*/,
               bool /*limit_rate*/, double /*cutoff_frequency*/) {
    for (Duration period;;) {
      const JointPositions command = callback(state, period);
      state = {command.q, command.q};
      if (command.motion_finished) return;
      period = between_cycles(command, period);
    }
  }
};

}  // namespace franka
// NOLINTEND(readability-identifier-naming)
