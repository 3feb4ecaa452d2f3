#include "labels/episode_check.h"

#include "core/errors.h"
#include "labels/pictures.h"

namespace tvla {
namespace {

constexpr int kSampledEpisodes = 8;
constexpr int kFrames = 5;
constexpr int kLargestSide = 160;     // px
constexpr double kLeastSwept = 0.05;  // pictures' worth of pixels, over all pairs of frames
constexpr double kAsUsual = 0.7;

bool camera_moves(const EpisodeScene& motion, std::span<const int> frames) {
  const auto X_WC = [&](int frame) { return motion.camera_pose_at(frame, motion.link_poses_at(frame)); };
  return !std::ranges::all_of(frames, [&](int frame) { return X_WC(frame).isApprox(X_WC(0), 1e-3); });
}

}  // namespace

EpisodeCheck::EpisodeCheck(const RecordedScene& scene, RobotSurface surface)
    : scene_(scene), surface_(std::move(surface)) {
  std::vector<double> shares;
  for (const auto& [episode, motion] : sample_episodes(scene, kSampledEpisodes)) {
    try {
      if (const std::optional<double> share = agreement(episode, motion)) shares.push_back(*share);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): `require_match` reports it
    }
  }
  std::ranges::sort(shares);
  if (!shares.empty()) usual_ = shares[shares.size() / 2];
}

void EpisodeCheck::require_match(int episode, const EpisodeScene& motion) const {
  const std::optional<double> share = agreement(episode, motion);
  if (!share || *share >= kAsUsual * usual_) return;
  reject(
      "its video changes in {:.0f}% of the rendered robot's path, where {:.0f}% is usual. If the camera moved, give "
      "the episode its own pose under `camera.pose.episodes`; if something only hides the robot, set `label.check: "
      "false`",
      100 * *share, 100 * usual_);
}

std::optional<double> EpisodeCheck::agreement(int episode, const EpisodeScene& motion) const {
  const std::vector<int> frames = motion.frames_along_path(kFrames);
  if (camera_moves(motion, frames)) return std::nullopt;
  const int side = std::min(kLargestSide, std::max(motion.camera.width, motion.camera.height));
  const Renderer renderer(surface_, fit_camera(motion.camera, side));
  const std::vector<Image> images = scene_.recording().frames(episode, scene_.camera_index(), frames);
  std::vector<cv::Mat> pictures;
  std::vector<cv::Mat> robots;
  double swept = 0;
  double seen = 0;
  for (std::size_t later = 0; later < frames.size(); ++later) {
    pictures.push_back(to_picture(images[later], renderer.camera()));
    robots.push_back(silhouette(motion.render(renderer, frames[later])));
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      const cv::Mat in_just_one = robots[earlier] ^ robots[later];
      swept += cv::countNonZero(in_just_one);
      seen += cv::sum(changed(pictures[earlier], pictures[later]) & in_just_one)[0] / 255;
    }
  }
  if (swept < kLeastSwept * static_cast<double>(pictures.front().total())) return std::nullopt;
  return seen / swept;
}

}  // namespace tvla
