#include "core/naming.h"

#include <gmock/gmock.h>

namespace tvla {
namespace {

TEST(Naming, KnowsWristCamerasUnderTheirUsualNames) {
  for (const char* name : {"wrist", "observation.images.Wrist", "obs/eye_in_hand_rgb", "image2", "rgb_gripper",
                           "observation/left_camera/rgb", "observation/wrist_image_left", "handEye"})
    EXPECT_EQ(view_of(name), View::left_wrist) << name;
  for (const char* name : {"cam_right_wrist", "right_camera", "RightWrist", "right_wrist_0_rgb"})
    EXPECT_EQ(view_of(name), View::right_wrist) << name;
}

TEST(Naming, TakesNoOtherCameraForAWrists) {
  for (const char* name : {"top", "front", "exterior_image_2_left", "handle_closeup", "right", ""})
    EXPECT_EQ(view_of(name), View::other) << name;
  for (const char* name : {"observation/image", "agentview", "images.cam_high"})
    EXPECT_EQ(view_of(name), View::base) << name;
}

TEST(Naming, KnowsGrippersInAnyCase) {
  for (const char* name : {"gripper", "kLeftGripper", "GRIPPER.pos", "panda_finger_joint1", "Jaw"})
    EXPECT_TRUE(names_gripper(name)) << name;
  EXPECT_FALSE(names_gripper("wrist_roll"));
}

TEST(Naming, TellsRatesFromPositions) {
  for (const char* name : {"joint_1.vel", "elbowVelocity", "delta_x", "dq_3", "shoulder.effort"})
    EXPECT_TRUE(names_rate(name)) << name;
  for (const char* name : {"joint_1.pos", "swivel", "level", "index"}) EXPECT_FALSE(names_rate(name)) << name;
}

}  // namespace
}  // namespace tvla
