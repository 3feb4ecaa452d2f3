#pragma once

#include "labels/pose_settings.h"
#include "tvla/kinematics/robot.h"

namespace tvla {

struct MountedPose {
  Pose X_PC = Pose::Identity();
  std::string link;  ///< The parent P; empty for the world.
};

/// The camera's pose in a section that `find_pose` reads, given the job's `convention` and `link`. A file that names
/// the frame which its pose is in puts the camera on that link. Rejects a file that says otherwise than the job.
std::optional<MountedPose> find_camera_pose(const Config& section, const PoseConvention& convention,
                                            const std::string& link, const Robot& robot);

}  // namespace tvla
