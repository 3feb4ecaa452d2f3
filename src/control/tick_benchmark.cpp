#include "control/tick_benchmark.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <fstream>

#include "core/errors.h"
#include "core/image.h"

namespace tvla {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr JointLimits kFrankaJoint{-2.8, 2.8, 2.1, 10, 5000};
constexpr double kPeriod = 0.001;

ControllerOptions arm_options(const PolicyInfo& info) {
  return {.instruction = "pick up the cup", .limits = std::vector(info.actions.size(), kFrankaJoint), .replan = 1};
}

/// An arm that follows its commands perfectly, before cameras that see grey.
class MockRobot {
 public:
  explicit MockRobot(Controller& controller)
      : controller_(controller), state_(controller.info().state.size()), frame_(96, 96) {
    controller.start(std::vector<double>(controller.info().actions.size()));
  }

  void begin_cycle() {
    time_ = kPeriod * static_cast<double>(cycle_++);
    if (time_ + kPeriod / 2 < static_cast<double>(frames_) / controller_.info().fps) return;
    ++frames_;
    for (const CameraInfo& camera : controller_.info().cameras)
      controller_.push_frame(camera.name, frame_.view(), time_);
  }

  MotionCommand tick() { return controller_.tick(time_, state_); }

  void obey(const MotionCommand& command) {
    if (is_fault(command.status)) fail("the controller stopped: {} {}", to_string(command.status), controller_.error());
    std::copy_n(command.position.begin(), std::min(state_.size(), command.position.size()), state_.begin());
  }

 private:
  Controller& controller_;
  std::vector<double> state_;
  Image frame_;
  std::int64_t cycle_ = 0;
  std::int64_t frames_ = 0;
  double time_ = 0;
};

/// Keeps this thread on its first core for a while. `others` are the rest, or that one if there are none.
struct FirstCore {
  cpu_set_t allowed{};
  std::vector<int> others;

  FirstCore() {
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) others.push_back(core);
    }
    cpu_set_t first{};
    CPU_SET(others.front(), &first);
    sched_setaffinity(0, sizeof first, &first);
    if (others.size() > 1) others.erase(others.begin());
  }
  ~FirstCore() { sched_setaffinity(0, sizeof allowed, &allowed); }
};

double quantile(std::vector<double>& values, double fraction) {
  const auto nth = values.begin() + std::lround(std::ceil(fraction * static_cast<double>(values.size() - 1)));
  std::ranges::nth_element(values, nth);
  return *nth;
}

double resident_megabytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

}  // namespace

Json time_ticks(std::unique_ptr<Agent> agent, const TickBenchmark& benchmark) {
  const FirstCore core;
  ControllerOptions options = arm_options(agent->info());
  options.worker.cores = core.others;
  options.worker_timeout = 60;  // the controller's time may run far ahead of the wall's
  Controller controller(std::move(agent), options);
  MockRobot robot(controller);

  std::vector<double> durations(benchmark.ticks);
  std::uint64_t allocations = 0;
  std::int64_t moving = 0;
  const auto interval = std::chrono::duration_cast<Clock::duration>(Microseconds(benchmark.interval_us));
  Clock::time_point due = Clock::now();
  for (double& duration : durations) {
    robot.begin_cycle();
    while (Clock::now() < due) {
    }
    const std::uint64_t allocations_before = benchmark.allocations();
    const Clock::time_point start = Clock::now();
    const MotionCommand command = robot.tick();
    duration = Microseconds(Clock::now() - start).count();
    allocations += benchmark.allocations() - allocations_before;
    robot.obey(command);
    moving += command.at_rest ? 0 : 1;
    due = start + interval;
  }
  return {{"ticks", benchmark.ticks},
          {"interval_us", benchmark.interval_us},
          {"median_us", quantile(durations, 0.5)},
          {"p99_us", quantile(durations, 0.99)},
          {"p9999_us", quantile(durations, 0.9999)},
          {"max_us", quantile(durations, 1)},
          {"over_300_us", std::ranges::count_if(durations, [](double duration) { return duration > 300; })},
          {"allocations", allocations},
          {"joints", controller.info().actions.size()},
          {"ticks_in_motion", moving},
          {"chunks", controller.counters().chunks}};
}

Json soak(std::unique_ptr<Agent> agent, int replans) {
  constexpr int kParts = 10;
  ControllerOptions options = arm_options(agent->info());
  options.stepped = true;
  Controller controller(std::move(agent), options);
  MockRobot robot(controller);

  Json result = {{"replans", replans}};
  double step_ms = 0;
  for (int part = 0; part < kParts; ++part) {
    std::vector<double> latencies;
    while (std::ssize(latencies) < replans / kParts) {
      const std::uint64_t chunks = controller.counters().chunks;
      robot.begin_cycle();
      robot.obey(robot.tick());
      if (controller.counters().chunks > chunks) latencies.push_back(step_ms);  // the step before made this chunk
      const Clock::time_point start = Clock::now();
      controller.step();
      step_ms = Microseconds(Clock::now() - start).count() / 1000;
    }
    result["median_call_ms"].push_back(quantile(latencies, 0.5));
    result["resident_mb"].push_back(resident_megabytes());
  }
  return result;
}

}  // namespace tvla
