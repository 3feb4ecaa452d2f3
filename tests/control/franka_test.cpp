#include <thread>

#include "franka_loop.h"
#include "rig.h"

namespace tvla::test {
namespace {

TEST(FrankaLoop, KeepsTheLimitsThroughLostPacketsAndFinishesAtRest) {
  auto agent = std::make_unique<StubAgent>(std::vector(7, Quantity::joint_position));
  agent->script = ramp(0.5);
  ControllerOptions options = arm_options(7);
  options.camera_timeout = options.clock_tolerance = 60;  // the loop reads the wall clock
  Controller controller(std::move(agent), options);

  franka::Robot robot{.state = {{1}, {1}}};
  LimitCheck limits(kArmLimits, 1);
  int cycle = 0;
  robot.between_cycles = [&](const franka::JointPositions& command, franka::Duration period) {
    if (period.toMSec() > 0) limits.add(command.q[0], static_cast<int>(period.toMSec()));
    controller.push_frame("front", numbered_frame(0).view(), now());
    controller.step();
    if (command.q[0] == 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (command.q[0] > 1.1) controller.stop();
    return franka::Duration{++cycle % 10 == 0 ? 3U : 1U};
  };
  play_on(robot, controller);

  EXPECT_GT(robot.state.q[0], 1.11) << "it takes 12 mrad to stop";
  EXPECT_EQ(controller.counters().faults, 0);
}

}  // namespace
}  // namespace tvla::test
