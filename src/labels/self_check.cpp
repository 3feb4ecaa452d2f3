#include "labels/self_check.h"

#include "core/errors.h"
#include "labels/video_motion.h"

namespace tvla {
namespace {

constexpr double kLeastAgreement = 0.3;
constexpr double kGoodAgreement = 0.6;  // no gross mistake reaches it
constexpr double kLeastPixels = 500;    // that move, for a share of them to mean anything

constexpr double kClearGain = 1.15;
constexpr double kTimingGain = 1.08;  // a few frames' delay leaves most of a smooth motion as it was
constexpr const char* kWrongPose = "the camera's pose (or its intrinsics, or the robot's base): run `tvla calibrate`";

// A mistake that the job may hold, and how the scene would be without it.
struct Suspect {
  std::string cause;
  VideoMotion::Change undo;
  double least_gain = kClearGain;
};

void add_mirrors(std::vector<Suspect>& suspects, Flip given) {
  for (const auto& [name, flip] : kFlips) {
    if (flip == given) continue;
    suspects.push_back(
        {fmt::format("the mirroring of the images: set `camera.flip: {}`", name),
         [=](EpisodeScene& scene) { scene.camera = flip_camera(flip_camera(scene.camera, given), flip); }});
  }
}

void add_units(std::vector<Suspect>& suspects) {
  for (const auto& [unit, factor] : {Named<double>{"degrees", kDegree}, {"radians", 1 / kDegree}}) {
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

Suspect delay(int frames, double given) {
  return {fmt::format("the time offset: set `robot.time_offset: {}`", given + frames),
          [=](EpisodeScene& scene) { scene.time_offset += frames; }, std::abs(frames) == 1 ? kClearGain : kTimingGain};
}

// Each of these moves the robot in the picture by about 3% of the focal length.
std::vector<Suspect> nudges(double distance) {
  constexpr double kAngle = 0.03;
  std::vector<Suspect> suspects;
  for (const double sign : {-1.0, 1.0}) {
    for (const Pose& step : {Pose(Eigen::AngleAxisd(sign * kAngle, Eigen::Vector3d::UnitX())),
                             Pose(Eigen::AngleAxisd(sign * kAngle, Eigen::Vector3d::UnitY())),
                             Pose(Eigen::AngleAxisd(sign * kAngle * 3, Eigen::Vector3d::UnitZ())),
                             Pose(Eigen::Translation3d(0, 0, sign * kAngle * 3 * distance))}) {
      suspects.push_back({kWrongPose, [=](EpisodeScene& scene) {
                            for (Pose& pose : scene.X_PC) pose = pose * step;
                          }});
    }
  }
  return suspects;
}

// Finds the suspect without which the video is explained best, if that is clearly better than the job as given.
class Inquiry {
 public:
  explicit Inquiry(const VideoMotion& video) : video_(video), given_(video.agreement([](EpisodeScene&) {})) {}

  const Agreement& given() const { return given_; }
  const std::optional<std::string>& finding() const { return finding_; }
  /// Whether no change has made the agreement any better, clearly or not.
  bool at_peak() const { return at_peak_; }
  double best_share() const { return best_.share(); }

  Agreement examine(const Suspect& suspect) {
    const Agreement undone = video_.agreement(suspect.undo);
    if (undone.agreeing > given_.agreeing && undone.share() > given_.share()) at_peak_ = false;
    // Both must grow: the share alone rises as the robot shrinks, and the count alone as it fills the picture.
    const bool better = undone.agreeing > suspect.least_gain * given_.agreeing &&
                        (undone.share() > suspect.least_gain * given_.share() || given_.compared < kLeastPixels);
    if (better && undone.compared >= kLeastPixels && undone.share() >= kLeastAgreement &&
        undone.agreeing > best_.agreeing) {
      best_ = undone;
      finding_ = suspect.cause;
    }
    return undone;
  }

 private:
  const VideoMotion& video_;
  Agreement given_;
  Agreement best_;
  std::optional<std::string> finding_;
  bool at_peak_ = true;
};

// Walks each way for as long as the agreement grows; when it is too poor to show the way, in strides as well.
void examine_timing(Inquiry& inquiry, double given, bool poor) {
  constexpr int kFurthest = 60;  // frames
  constexpr int kStride = 6;
  int start = 0;
  double at_start = inquiry.given().agreeing;
  for (int frames = -kFurthest; poor && frames <= kFurthest; frames += kStride) {
    const double agreeing = inquiry.examine(delay(frames, given)).agreeing;
    if (agreeing > at_start) std::tie(start, at_start) = std::pair(frames, agreeing);
  }
  for (const int step : {-1, 1}) {
    double previous = at_start;
    for (int frames = start + step; std::abs(frames) <= kFurthest; frames += step) {
      const double agreeing = inquiry.examine(delay(frames, given)).agreeing;
      if (agreeing <= std::exchange(previous, agreeing)) break;
    }
  }
}

}  // namespace

CheckResult check_against_video(const RecordedScene& scene, const RobotSurface& surface, int pairs, int threads) {
  const VideoMotion video(scene, surface, pairs, threads);
  Inquiry inquiry(video);
  const Agreement& given = inquiry.given();
  const bool too_little = given.compared < kLeastPixels;
  const bool poor = too_little || given.share() < kLeastAgreement;

  std::vector<Suspect> suspects = nudges(given.distance());
  if (too_little || given.share() < kGoodAgreement) {
    add_mirrors(suspects, scene.rig().flip);
    add_units(suspects);
    if (scene.rig().poses) add_conventions(suspects, scene.rig().poses->convention);
  }
  for (const Suspect& suspect : suspects) inquiry.examine(suspect);
  examine_timing(inquiry, scene.time_offset(), poor && given.in_view > 0);

  const auto result = [&](Verdict verdict, std::string explanation) {
    return CheckResult{verdict, given.share(), video.pair_count(), std::move(explanation)};
  };
  const std::string symptom =
      given.in_view == 0 ? "The robot is never in view."
                         : fmt::format("{:.0f}% of the rendered motion is seen in the video.", 100 * given.share());
  if (inquiry.finding()) {
    return result(Verdict::failed, fmt::format("{} The likely cause is {}. A change there gives {:.0f}%.", symptom,
                                               *inquiry.finding(), 100 * inquiry.best_share()));
  }
  if (!poor) return result(Verdict::passed, "");
  if (!too_little && inquiry.at_peak() && given.share() >= kLeastAgreement / 2) {
    return result(Verdict::undecided, symptom +
                                          " No change that was tried does better, so the robot may be too fast or "
                                          "plain for optical flow; look at the overlays");
  }
  if (video.pair_count() == 0 || (too_little && given.in_view > 0 && !video.shows_motion())) {
    return result(Verdict::undecided,
                  "too little moves in the video to check the labels against; look at the overlays");
  }
  return result(Verdict::failed,
                fmt::format("{} The likely cause is {}; if that fails too, the order or signs of the joints.", symptom,
                            kWrongPose));
}

}  // namespace tvla
