#include "tvla/controller.h"

#include <array>

#include "control/planner.h"
#include "control/ticker.h"
#include "control/worker_thread.h"
#include "core/errors.h"

namespace tvla {
namespace {

/// All that the worker touches, which lives for as long as it does.
struct WorkerSide {
  WorkerSide(std::unique_ptr<Agent> agent, ControllerOptions options)
      : settings(agent->info(), std::move(options)), planner(std::move(agent), settings, exchange, frames, journal) {}

  const ControlSettings settings;
  Exchange exchange{settings};
  FrameStore frames{settings, exchange};
  Journal journal{settings};
  Planner planner;
};

}  // namespace

struct Controller::Parts {
  explicit Parts(std::shared_ptr<WorkerSide> worker_side) : shared(std::move(worker_side)) {}

  std::shared_ptr<WorkerSide> shared;
  Ticker ticker{shared->settings, shared->exchange};
  std::optional<WorkerThread> thread;
};

Controller::Controller(std::unique_ptr<Agent> agent, ControllerOptions options) {
  if (!agent) reject("Controller: the agent is null");
  const auto shared = std::make_shared<WorkerSide>(std::move(agent), std::move(options));
  parts_ = std::make_unique<Parts>(shared);
  if (shared->settings.options.stepped) {
    shared->planner.warm_up();
  } else {
    parts_->thread.emplace(std::shared_ptr<Planner>(shared, &shared->planner), shared->settings.options);
  }
}

Controller::~Controller() = default;

bool Controller::start(std::span<const double> position) noexcept { return parts_->ticker.start(position); }

MotionCommand Controller::tick(double time, std::span<const double> state, int cycles,
                               std::span<const double> robot_command) noexcept {
  return parts_->ticker.tick(time, state, cycles, robot_command);
}

void Controller::stop() noexcept { parts_->shared->exchange.stop_episode(); }

void Controller::reset() noexcept { parts_->shared->exchange.begin_episode(); }

ControllerCounters Controller::counters() const noexcept {
  const Exchange::Counters& live = parts_->shared->exchange.counters;
  return {live.ticks,           live.limited_ticks, live.starved_ticks,
          live.faults,          live.chunks,        live.dropped_frames,
          live.missing_history, live.latency,       live.max_observation_age};
}

const PolicyInfo& Controller::info() const noexcept { return parts_->shared->settings.info; }

void Controller::push_frame(std::string_view camera, const ImageView& image, double time) {
  parts_->shared->frames.push(camera, image, time);
}

void Controller::set_instruction(std::string instruction) {
  parts_->shared->planner.set_instruction(std::move(instruction));
}

std::string Controller::error() const { return parts_->shared->planner.error(); }

void Controller::dump(const std::filesystem::path& file) const { parts_->shared->journal.write(file); }

void Controller::step() {
  if (parts_->thread) reject("Controller: `step` needs the option `stepped`");
  while (parts_->shared->planner.work()) {
  }
}

const char* to_string(Status status) noexcept {
  static constexpr std::array kNames = {"not_started",   "stopped",    "waiting",        "running",
                                        "limited",       "starved",    "invalid_state",  "invalid_actions",
                                        "camera_frozen", "clock_jump", "worker_stalled", "worker_failed"};
  static_assert(kNames.size() == static_cast<std::size_t>(Status::worker_failed) + 1);
  return kNames[static_cast<std::size_t>(status)];
}

}  // namespace tvla
