#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "eval/environment.h"
#include "sim/expert.h"
#include "sim/world.h"

namespace tvla::sim {

/// Goes up when a task or its expert changes, so that the demo does not train on an older recording.
inline constexpr int kTasksVersion = 2;

struct BallLaunch {
  Point p_W;
  Point v_W;  ///< m/s
};

/// One episode's rules, and its scripted expert's plan.
class Task {
 public:
  virtual ~Task() = default;

  /// Lights the pads and lamps for the world's time, and judges it. Called after every step of the physics.
  virtual Outcome advance(World& world) = 0;
  virtual Aim aim(const World& world) const = 0;

  std::string instruction;
  Point start_W = Point::Zero();  ///< Of the tip.
  std::optional<BallLaunch> ball;
  double time_limit = 0;  ///< s
};

std::vector<EnvironmentTask> task_list();

/// Draws an episode of the named task. Rejects an unknown name.
std::unique_ptr<Task> make_task(const std::string& name, std::uint64_t seed);

}  // namespace tvla::sim
