#include "labels/calibration/footage.h"

#include <charconv>
#include <set>

#include "core/errors.h"
#include "kinematics/calibration_file.h"
#include "labels/pictures.h"

namespace tvla {
namespace {

std::pair<std::string, std::string> around_star(const fs::path& pattern) {
  const std::string name = pattern.filename().string();
  const std::size_t star = name.find('*');
  if (star == std::string::npos)
    reject("the pattern {} needs a `*` in its file name, as in joints/*.txt", pattern.string());
  return {name.substr(0, star), name.substr(star + 1)};
}

fs::path expand(const fs::path& pattern, const std::string& text) {
  const auto [before, after] = around_star(pattern);
  return pattern.parent_path() / (before + text + after);
}

std::vector<std::string> matches(const fs::path& pattern) {
  const auto [before, after] = around_star(pattern);
  std::set<std::string> texts;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(pattern.parent_path(), no_folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name.size() > before.size() + after.size() && name.starts_with(before) &&
        name.ends_with(after)) {
      texts.insert(name.substr(before.size(), name.size() - before.size() - after.size()));
    }
  }
  if (texts.empty()) reject("no file matches {}", pattern.string());
  return {texts.begin(), texts.end()};
}

// A file has no names for its numbers, so a joint that the settings do not place takes its own place in tree order.
std::vector<double> read_joints(const fs::path& file, const RobotSettings& settings) {
  const std::vector<double> numbers = CalibrationFile(file).numbers("", {});
  std::vector<double> q;
  for (const JointFeed& feed : settings.feeds) {
    const Joint& joint = settings.robot.joints[q.size()];
    std::size_t element = feed.element.empty() ? q.size() : numbers.size();
    std::from_chars(feed.element.data(), feed.element.data() + feed.element.size(), element);
    if (!feed.constant && element >= numbers.size()) {
      reject("{} has {} numbers, and none for the joint `{}`; feed it under `robot.joints.map`", file.string(),
             numbers.size(), joint.name);
    }
    q.push_back(feed.constant ? feed.offset
                              : joint_value(joint, feed, numbers[element], [&] { return file.string(); }));
  }
  return q;
}

}  // namespace

Footage sample_recording(const RecordedScene& scene, const std::map<int, EpisodeScene>& episodes,
                         const std::string& mask_camera, int count) {
  const Recording& recording = scene.recording();
  Footage footage{scene.recorded_camera().name, scene.recorded_camera().size, scene.orientation()};
  if (!mask_camera.empty() && recording.cameras()[recording.camera_index(mask_camera)].size != footage.size) {
    reject("`calibrate.masks` names `{}`, whose frames are not of the size of `{}`", mask_camera, footage.camera_name);
  }
  for (const auto& [episode, motion] : episodes) {
    const std::vector<int> frames = motion.frames_along_path(count / std::ssize(episodes));
    std::vector<Image> pictures = recording.frames(episode, scene.camera_index(), frames);
    std::vector<Image> masks;
    if (!mask_camera.empty()) masks = recording.frames(episode, recording.camera_index(mask_camera), frames);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      footage.views.push_back({fmt::format("episode_{:06}_frame_{:06}", recording.episodes()[episode].id, frames[i]),
                               motion.link_poses_at(frames[i]), std::move(pictures[i]),
                               masks.empty() ? std::nullopt : std::optional(std::move(masks[i])), episode});
    }
  }
  return footage;
}

Footage read_stills(const StillPatterns& patterns, const SceneSettings& settings, int count) {
  const std::vector<std::string> names = matches(patterns.masks.empty() ? patterns.images : patterns.masks);
  Footage footage{.camera_name = settings.camera.name, .orientation = settings.camera.flip};
  count = std::min<int>(count, std::ssize(names));
  for (int i = 0; i < count; ++i) {
    View view{names[spread(i, count, std::ssize(names))]};
    const std::vector<double> q = read_joints(expand(patterns.joints, view.name), settings.robot);
    view.q = Eigen::VectorXd::Map(q.data(), std::ssize(q));
    view.X_WL = link_poses(settings.robot.robot, q);
    if (!patterns.masks.empty()) view.mask = read_image(expand(patterns.masks, view.name));
    if (!patterns.images.empty() && fs::exists(expand(patterns.images, view.name))) {
      view.picture = read_image(expand(patterns.images, view.name));
    }
    const Image& evidence = view.mask ? *view.mask : *view.picture;
    if (i == 0) footage.size = {evidence.width, evidence.height};
    if (footage.size != ImageSize{evidence.width, evidence.height}) {
      reject("the still `{}` is {} x {}, unlike the first", view.name, evidence.width, evidence.height);
    }
    footage.views.push_back(std::move(view));
  }
  return footage;
}

}  // namespace tvla
