#include "labels/self_check.h"

#include <numbers>

#include "core/errors.h"
#include "core/log.h"
#include "labels/video_motion.h"

namespace tvla {
namespace {

constexpr double kLeastAgreement = 0.3;
constexpr double kLeastPixels = 500;  // that move, for a share of them to mean anything

// A mistake that the job may hold, and how the scene would be without it.
struct Suspect {
  std::string cause;
  VideoMotion::Change undo;
};

void add_mirrors(std::vector<Suspect>& suspects, Flip given) {
  for (const auto& [name, flip] : kFlips) {
    if (flip == given) continue;
    suspects.push_back(
        {fmt::format("the mirroring of the images: set `camera.flip: {}`", name), [=](EpisodeScene& scene) {
           scene.camera =
               scene.camera.flipped(reverses_x(flip) != reverses_x(given), reverses_y(flip) != reverses_y(given));
         }});
  }
}

void add_units(std::vector<Suspect>& suspects) {
  constexpr double kDegree = std::numbers::pi / 180;
  for (const auto& [unit, factor] : {std::pair{"degrees", kDegree}, {"radians", 1 / kDegree}}) {
    suspects.push_back({fmt::format("the joint units: set `robot.joints.unit: {}`", unit), [=](EpisodeScene& scene) {
                          for (Eigen::Index joint = 0; joint < scene.q.rows(); ++joint) {
                            if (scene.robot->joints[joint].kind == JointKind::revolute) scene.q.row(joint) *= factor;
                          }
                        }});
  }
}

void add_conventions(std::vector<Suspect>& suspects, const PoseConvention& given) {
  for (const auto& [axes_name, axes] : kCameraAxes) {
    for (const auto& [direction_name, direction] : kPoseDirections) {
      if (axes == given.axes && direction == given.direction) continue;
      suspects.push_back({fmt::format("the convention of the camera's pose: set `axes: {}` and `direction: {}`",
                                      axes_name, direction_name),
                          [=](EpisodeScene& scene) {
                            for (Pose& pose : scene.X_PC)
                              pose = PoseConvention{axes, direction}.apply(given.undo(pose));
                          }});
    }
  }
}

}  // namespace

CheckResult check_against_video(const Scene& scene, const RobotSurface& surface, int pairs, int threads) {
  const VideoMotion video(scene, surface, pairs, threads);
  const Agreement given = video.agreement([](EpisodeScene&) {});
  std::vector<Suspect> suspects;
  add_mirrors(suspects, scene.rig().flip);
  add_units(suspects);
  if (scene.rig().poses) add_conventions(suspects, scene.rig().poses->convention);
  if (given.compared < kLeastPixels)
    return {Verdict::undecided, given.share(), video.pair_count(),
            "too little moves to check the labels; look at the overlays"};
  return {given.share() < kLeastAgreement ? Verdict::failed : Verdict::passed, given.share(), video.pair_count(),
          fmt::format("The agreement is {:.2f}.", given.share())};
}

}  // namespace tvla
