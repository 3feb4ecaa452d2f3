#include "robot.h"

#include <tvla/controller.h>
#include <tvla/rollout.h>
#include <yaml-cpp/yaml.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

namespace {

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::runtime_error(problem);
}

/// What a library must leave alone.
std::string process_state() {
  std::string state = std::setlocale(LC_ALL, nullptr) + std::locale().name();
  for (int signal = 1; signal < SIGSYS; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    state += action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ? '-' : 'h';
  }
  return state;
}

tvla::Policy load_as_joints(const std::string& bundle, int joints) {
  tvla::PolicyOptions options;
  for (int i = 0; i < joints; ++i) {
    options.settings.push_back("actions.dimensions." + std::to_string(i) + ".kind=joint_position");
  }
  return tvla::Policy(bundle, options);
}

void move_arm(const tvla::Policy& policy) {
  const tvla::PolicyInfo& info = policy.info();
  tvla::Controller controller(std::make_unique<tvla::Rollout>(policy, tvla::RolloutOptions{.background = false}),
                              {.instruction = "pick up the cup",
                               .limits = std::vector(info.actions.size(), tvla::JointLimits{-3, 3, 2, 10, 5000}),
                               .worker_timeout = 60,
                               .warm_up = false});
  const std::vector<std::uint8_t> pixels(64 * 48 * 3, 128);
  const std::vector state(info.state.size(), 0.0);
  controller.start(std::vector(info.actions.size(), 0.0));
  for (int cycle = 0;; ++cycle) {
    for (const tvla::CameraInfo& camera : info.cameras) {
      controller.push_frame(camera.name, {pixels.data(), 64, 48}, cycle * 0.001);
    }
    const tvla::MotionCommand command = controller.tick(cycle * 0.001, state);
    require(!is_fault(command.status), to_string(command.status) + (": " + controller.error()));
    if (command.position[0] != 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void check_errors_cross_the_boundary(const std::string& bundle) {
  try {
    const tvla::Policy policy(bundle, {.settings = {"fps=[unclosed"}});
  } catch (const tvla::InputError&) {
    return;
  }
  require(false, "bad YAML was accepted");
}

}  // namespace

int run_robot(const char* settings) try {
  const std::string before = process_state();
  require(before.find('h') == std::string::npos, "loading installed a signal handler: " + before);
  std::srand(1);
  const int first_random = std::rand();
  std::srand(1);

  const YAML::Node config = YAML::Load(settings);
  const auto bundle = config["bundle"].as<std::string>();
  move_arm(load_as_joints(bundle, static_cast<int>(tvla::Policy(bundle).info().actions.size())));
  check_errors_cross_the_boundary(bundle);

  require(process_state() == before, "the locale or a signal handler changed: " + process_state());
  require(std::rand() == first_random, "the global random generator was used");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
