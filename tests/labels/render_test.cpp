#include "core/errors.h"
#include "data/pixels.h"
#include "kinematics/calibration_file.h"
#include "support/support.h"
#include "tvla/kinematics/pose.h"

namespace tvla::test {
namespace {

double overlap(const fs::path& one, const fs::path& other) {
  const Image a = decode_image(read_file(one)).value();
  const Image b = decode_image(read_file(other)).value();
  double both = 0;
  double either = 0;
  for (std::size_t i = 0; i < a.pixels.size(); i += 3) {
    both += a.pixels[i] > 0 && b.pixels.at(i) > 0 ? 1 : 0;
    either += a.pixels[i] > 0 || b.pixels.at(i) > 0 ? 1 : 0;
  }
  return both / either;
}

TEST(Render, OverlapsTheMasksOfRealPhotographs) {
  SKIP_WITHOUT_SAMPLES();
  const TemporaryFolder folder;
  const fs::path recording = sample_path("recordings/xarm7_realsense");
  const Pose X_WC = to_optical(read_pose(recording / "HT_hydra_robust.npy"), CameraAxes::ros_body);
  Eigen::Vector<double, 7> pose;
  pose << X_WC.translation(), Eigen::Quaterniond(X_WC.linear()).coeffs();
  double mean = 0;
  for (int still = 0; still < 10; ++still) {
    std::vector<std::string> arguments{"render",   recording / "robot/xarm7_glb.urdf",
                                       "--camera", recording / "camera_info.yaml",
                                       "--mask",   folder / "mask.png",
                                       "--pose"};
    for (const double value : pose) arguments.push_back(fmt::to_string(value));
    arguments.emplace_back("--joints");
    for (const double value : CalibrationFile(recording / fmt::format("joint_state_{}.npy", still)).numbers("", {7})) {
      arguments.push_back(fmt::to_string(value));
    }
    const CommandResult result = run_tvla(arguments);
    ASSERT_EQ(result.status, 0) << result.errors;
    mean += overlap(folder / "mask.png", recording / fmt::format("mask_sam2_img_{}.png", still)) / 10;
  }
  RecordProperty("mean_iou", fmt::format("{:.3f}", mean));
  EXPECT_GE(mean, 0.9);
}

TEST(Bench, LabelsTheBuiltInArm) {
  const Json result = run_tvla({"bench", "label", "--set", "frames=40", "--json"}).json();
  EXPECT_GT(result["frames_per_s_per_core"], 0);
  EXPECT_NEAR(result["robot_coverage"], 0.15, 0.05);
}

}  // namespace
}  // namespace tvla::test
