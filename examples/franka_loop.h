// Plays a policy of seven joint positions through libfranka, until the controller is stopped or has a fault.
#pragma once

#include <franka/robot.h>
#include <tvla/controller.h>

#include <algorithm>
#include <chrono>

/// Stamp the frames with this clock too.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void play_on(franka::Robot& robot, tvla::Controller& controller) {
  const auto cycle = [&](const franka::RobotState& state, franka::Duration period) {
    if (period.toMSec() == 0) controller.start(state.q_d);
    const tvla::MotionCommand command = controller.tick(now(), state.q, static_cast<int>(period.toMSec()), state.q_d);
    franka::JointPositions output(state.q_d);
    std::ranges::copy(command.position, output.q.begin());
    output.motion_finished = command.at_rest && (command.status == tvla::Status::stopped || is_fault(command.status));
    return output;
  };
  robot.control(cycle, franka::ControllerMode::kJointImpedance, /*limit_rate=*/false, franka::kMaxCutoffFrequency);
}
