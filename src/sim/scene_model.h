#pragma once

#include <mujoco/mujoco.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "sim/world.h"

namespace tvla {

/// The files of src/sim/assets, by name.
std::map<std::string_view, std::string_view> simulator_assets();

}  // namespace tvla

namespace tvla::sim {

/// MuJoCo's model of the scene, with a state. The arm's joints come first in `qpos` and `qvel`, then the ball's.
struct SceneModel {
  SceneModel();

  int id(mjtObj type, const std::string& name) const;
  Eigen::Map<Point> ball_W() const { return Eigen::Map<Point>(data->qpos + kJointCount); }

  std::unique_ptr<mjModel, decltype(&mj_deleteModel)> model;
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data;
};

}  // namespace tvla::sim
