#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "eval/environment.h"
#include "sim/world.h"

namespace tvla::sim {

class Task;

struct SimulationOptions {
  double time_step = 0.001;  ///< s
  int distractors = 0;       ///< Discs that drift over the table and mean nothing; at most kMaxDistractors.
};

/// The built-in arm's physics in MuJoCo, and the score of one task. One thread uses an instance.
/// To see it, hand a copy of `world()` to a Renderer, which may be on another thread.
class Simulation {
 public:
  explicit Simulation(const SimulationOptions& options = {});
  ~Simulation();

  /// `task` is "sequence", "cue", "catch" or "colour". The same task and seed give the same start.
  void reset(const std::string& task, std::uint64_t seed);
  /// Drives the joints' position servos towards `targets` for one time step. The first verdict stands until `reset`.
  Outcome step(const Joints& targets);

  const World& world() const { return world_; }
  std::string instruction() const;
  /// What the scripted expert would command for the next 1 / kFps seconds.
  Joints expert_targets() const;

 private:
  struct Physics;
  void update_world();

  SimulationOptions options_;
  std::unique_ptr<Physics> physics_;
  std::unique_ptr<Task> task_;
  std::uint64_t seed_ = 0;
  World world_;
  Outcome outcome_ = Outcome::running;
};

}  // namespace tvla::sim
