#include "core/errors.h"
#include "labels/box_arm.h"
#include "labels/label_settings.h"

namespace tvla::test {
namespace {

using testing::HasSubstr;

const std::string kOnHand = "calibration_type: eye_in_hand\nrobot_base_frame: base\nrobot_effector_frame: hand";
const std::string kOnBase = "eye_on_hand: false\nrobot_base_frame: base\nrobot_effector_frame: hand";

class CameraMount : public BoxArmJob {
 protected:
  // A job whose pose is a file that has `words` above the wrist camera's mount.
  Overrides with_file(const std::string& words, Overrides overrides = {}) const {
    const Eigen::Matrix4d rows = wrist_mount().matrix().transpose();
    write_file(folder_ / "pose.yaml", fmt::format("{}\nmatrix: {}", words, std::span(rows.data(), 16)));
    overrides.insert(overrides.begin(),
                     {"camera.pose.matrix=null", "camera.pose.file=" + (folder_ / "pose.yaml").string()});
    return overrides;
  }
  CameraPoses poses(const std::string& words, const Overrides& overrides = {}) const {
    return *read_scene_settings(job(with_file(words, overrides)), "boxes").camera.poses;
  }
  std::string refusal(const std::string& words, const Overrides& overrides = {}) const {
    SCOPED_TRACE(words);
    return rejection([&] { poses(words, overrides); });
  }
};

TEST_F(CameraMount, AnEyeInHandResultMatchesTheWristVideo) {
  EXPECT_EQ(label(with_file(kOnHand, {"history.camera=wrist", "label.check=true"}))["check"]["verdict"], "passed");
}

TEST_F(CameraMount, TheCameraRidesOnTheFrameThatItsFileNames) {
  for (const std::string& words : {kOnHand, std::string("header: {frame_id: /hand}\nchild_frame_id: eye")}) {
    EXPECT_EQ(poses(words).link, "hand");
    EXPECT_TRUE(poses(words).X_PC->isApprox(wrist_mount()));
  }
}

TEST_F(CameraMount, AFixedCameraFollowsTheBaseThatItWasMeasuredFrom) {
  const CameraPoses found = poses(kOnBase, {"robot.base.position=[0, 2, 0]"});
  EXPECT_EQ(found.link, "");
  EXPECT_TRUE(found.X_PC->isApprox(Eigen::Translation3d(0, 2, 0) * wrist_mount()));
}

TEST_F(CameraMount, AFrameThatTheUrdfLacksNeedsALink) {
  for (const char* const words : {"eye_on_hand: true\nrobot_effector_frame: tool0", "eye_in_hand: true",
                                  "setup: Eye-in-hand", "frame_id: tool0"}) {
    EXPECT_THAT(refusal(words), HasSubstr("set `camera.pose.link`"));
    EXPECT_EQ(poses(words, {"camera.pose.link=hand"}).link, "hand");
  }
}

TEST_F(CameraMount, AnUnknownBaseFrameIsTheWorldOnlyWhereTheRobotStandsAtItsOrigin) {
  const std::string words = "calibration_type: eye_on_base\nrobot_base_frame: base_link";
  EXPECT_TRUE(poses(words).X_PC->isApprox(wrist_mount()));
  EXPECT_THAT(refusal(words, {"robot.base.position=[0, 2, 0]"}), HasSubstr("set `camera.pose.link`"));
}

TEST_F(CameraMount, AJobThatContradictsItsFileIsRefused) {
  EXPECT_THAT(refusal(kOnHand, {"camera.pose.link=fore"}), HasSubstr("in `hand`"));
  EXPECT_THAT(refusal("eye_on_hand: false", {"camera.pose.link=hand"}), HasSubstr("fixed camera"));
  EXPECT_THAT(refusal(kOnBase, {"camera.pose.direction=world_to_camera"}), HasSubstr("direction: camera_in_world"));
  EXPECT_THAT(refusal("frame_id: eye_optical\nchild_frame_id: base"), HasSubstr("direction: world_to_camera"));
  EXPECT_THAT(refusal(kOnBase + "\ntracking_base_frame: camera_link"), HasSubstr("axes: ros_body"));
  EXPECT_THAT(refusal("axes: opengl"), HasSubstr("axes are opengl"));
}

}  // namespace
}  // namespace tvla::test
