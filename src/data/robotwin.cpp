// RoboTwin 2.0: data/episode<N>.hdf5, with its wordings in instructions/episode<N>.json.

#include "core/errors.h"
#include "core/json.h"
#include "data/hdf5_source.h"
#include "data/poses.h"

namespace tvla {
namespace {

const std::string kTargets = "joint_action/vector";

std::vector<fs::path> episode_files(const fs::path& path) {
  return hdf5_files(fs::is_directory(path / "data") ? path / "data" : path);
}

class RoboTwinSource : public Hdf5Source {
 public:
  explicit RoboTwinSource(const DatasetSettings& settings) {
    format = "RoboTwin 2.0 HDF5";
    fps = 250.0 / 15;  // every 15th step of the simulator
    // Only drive targets are stored, so the action for one frame is the next frame's state.
    conventions = {.joints = JointSource::commanded, .joint_columns = {kTargets}, .action_offset = 1};
    usual_state = usual_action = {kTargets};
    add_numbered_files(episode_files(settings.path));
    const auto file = open(example());
    for (const std::string& name : file->children("observation")) {
      const std::string column = fmt::format("observation/{}/rgb", name);
      if (!file->has(column)) continue;
      // The recorder hands RGB to an encoder that expects BGR.
      const bool is_encoded = file->shape(column).size() != 4;
      cameras.push_back({.name = name,
                         .column = column,
                         .stored = Flip::none,
                         .order = is_encoded ? ChannelOrder::bgr : ChannelOrder::rgb});
    }
    find_columns();
  }

 private:
  // The `unseen` wordings are kept for evaluation.
  std::vector<std::string> instructions(const Hdf5File& file) const override {
    const fs::path folder = fs::absolute(file.path()).parent_path().parent_path() / "instructions";
    const fs::path wordings = folder / file.path().filename().replace_extension(".json");
    if (!fs::exists(wordings)) return {};
    try {
      return read_json(wordings).at("seen");
    } catch (const Json::exception& error) {
      reject("{} must have a list of sentences under \"seen\": {}", wordings.string(), error.what());
    }
  }

  std::optional<RecordedCalibration> calibration(const Hdf5File& file, const std::string& /*group*/,
                                                 const std::string& column, ImageSize /*size*/) const override {
    const std::string camera = column.substr(0, column.rfind('/'));
    if (!file.has(camera + "/intrinsic_cv") || !file.has(camera + "/extrinsic_cv")) return std::nullopt;
    const std::int64_t frames = file.shape(column).at(0);
    const Shape shape = file.shape(camera + "/extrinsic_cv");
    if (file.shape(camera + "/intrinsic_cv") != Shape{frames, 3, 3} ||
        (shape != Shape{frames, 3, 4} && shape != Shape{frames, 4, 4})) {
      reject("{}: `{}` needs a 3 x 3 intrinsic_cv and a 3 x 4 extrinsic_cv a frame", file.path().string(), camera);
    }
    const std::vector<double> K = file.numbers(camera + "/intrinsic_cv");
    // SAPIEN puts pixel centres on halves.
    RecordedCalibration result{.fx = K[0], .fy = K[4], .cx = K[2] - 0.5, .cy = K[5] - 0.5};
    const std::vector<double> extrinsics = file.numbers(camera + "/extrinsic_cv");
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      Eigen::Isometry3d X_CW = Eigen::Isometry3d::Identity();
      X_CW.affine() = Eigen::Matrix<double, 3, 4, Eigen::RowMajor>::Map(&extrinsics[frame * shape[1] * 4]);
      result.X_WC.push_back(to_pose_matrix(X_CW.inverse()));
    }
    if (std::ranges::count(result.X_WC, result.X_WC.front()) == frames) result.X_WC.resize(1);
    return result;
  }
};

const Format kRoboTwin(
    "RoboTwin 2.0 (data/episode<N>.hdf5 files with /joint_action/vector)",
    [](const fs::path& path) { return first_has(episode_files(path), kTargets); },
    [](const DatasetSettings& settings) { return std::make_unique<RoboTwinSource>(settings); });

}  // namespace
}  // namespace tvla
