// As much of libfranka's interface as examples/franka_loop.h uses, over an arm that is wherever it is told to be.
// Like a Franka, it goes on at constant acceleration in a cycle that brings no command.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <utility>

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
  std::array<double, 7> dq_d{};
  std::array<double, 7> ddq_d{};
};

struct JointPositions {
  explicit JointPositions(const std::array<double, 7>& positions) : q(positions) {}
  std::array<double, 7> q;
  bool motion_finished = false;
};

struct Robot {
  RobotState state;
  /// The test's part: it sees the position of every cycle, and says which packets are lost.
  std::function<void(const std::array<double, 7>&)> on_cycle;
  std::function<bool()> loses_state;
  std::function<bool()> loses_command;

  void control(const std::function<JointPositions(const RobotState&, Duration)>& callback, ControllerMode /*mode*/,
               bool /*limit_rate*/, double /*cutoff_frequency*/) {
    for (Duration period;; ++period.milliseconds) {
      if (period.milliseconds > 0 && loses_state()) {
        extrapolate();
        continue;
      }
      const JointPositions command = callback(state, std::exchange(period, {}));
      if (!command.motion_finished && loses_command()) {
        extrapolate();
        continue;
      }
      move_to(command.q);
      if (command.motion_finished) return;
    }
  }

 private:
  static constexpr double kPeriod = 0.001;

  void extrapolate() {
    std::array<double, 7> next{};
    for (int i = 0; i < 7; ++i) next[i] = state.q_d[i] + (state.dq_d[i] + state.ddq_d[i] * kPeriod) * kPeriod;
    move_to(next);
  }

  // The robot takes its derivatives by backward differences.
  void move_to(const std::array<double, 7>& position) {
    for (int i = 0; i < 7; ++i) {
      const double velocity = (position[i] - state.q_d[i]) / kPeriod;
      state.ddq_d[i] = (velocity - state.dq_d[i]) / kPeriod;
      state.dq_d[i] = velocity;
    }
    state.q = state.q_d = position;
    on_cycle(position);
  }
};

}  // namespace franka
// NOLINTEND(readability-identifier-naming)
