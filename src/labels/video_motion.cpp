#include "labels/video_motion.h"

#include <opencv2/imgproc.hpp>
#include <opencv2/video/tracking.hpp>

#include "core/errors.h"
#include "core/log.h"
#include "labels/parallel.h"
#include "labels/pictures.h"

namespace tvla {
namespace {

constexpr int kSide = 320;  // px; every video is compared at this size
constexpr int kMostEpisodes = 8;
constexpr double kGapSeconds = 0.13;  // long enough to move pixels, short enough for optical flow to follow them

cv::Mat optical_flow(const Image& earlier, const Image& later, const Camera& camera) {
  std::array<cv::Mat, 2> grey;
  cv::cvtColor(to_picture(earlier, camera), grey[0], cv::COLOR_RGB2GRAY);
  cv::cvtColor(to_picture(later, camera), grey[1], cv::COLOR_RGB2GRAY);
  cv::Mat flow;
  cv::DISOpticalFlow::create(cv::DISOpticalFlow::PRESET_MEDIUM)->calc(grey[0], grey[1], flow);
  return flow;
}

void compare(const SurfaceImage& earlier, const SurfaceImage& later, const cv::Mat& video, Agreement& agreement) {
  constexpr float kStill = 1;  // px
  for (const PixelFlow& pixel : surface_flow(earlier, later)) {
    const cv::Vec2f rendered(pixel.dx, pixel.dy);
    const auto& seen = video.at<cv::Vec2f>(pixel.y, pixel.x);
    const double speed = std::max(cv::norm(rendered), cv::norm(seen));
    ++agreement.in_view;
    if (speed < kStill) continue;
    ++agreement.compared;
    if (cv::norm(rendered - seen) < std::max(0.5, 0.3 * speed)) ++agreement.agreeing;
  }
}

}  // namespace

std::map<int, EpisodeScene> sample_episodes(const Scene& scene, int count) {
  const auto total = static_cast<int>(scene.recording().episodes().size());
  count = std::min(count, total);
  std::map<int, EpisodeScene> episodes;
  std::string problem;
  for (int index = 0; index < count; ++index) {
    try {
      episodes.emplace(spread(index, count, total), scene.episode(spread(index, count, total)));
    } catch (const InputError& error) {
      if (problem.empty()) problem = error.what();
    }
  }
  if (episodes.empty()) throw InputError(problem);
  return episodes;
}

std::vector<int> moving_moments(const EpisodeScene& episode, int count, int gap) {
  const int candidates = episode.length() - gap;
  if (candidates < 1) return {};
  const Eigen::VectorXd moves = (episode.q.rightCols(candidates) - episode.q.leftCols(candidates)).colwise().norm();
  std::vector<int> moving;
  for (int frame = 0; frame < candidates; ++frame) {
    if (moves[frame] >= moves.mean() / 2) moving.push_back(frame);
  }
  std::vector<int> chosen(std::min<std::size_t>(count, moving.size()));
  for (int i = 0; i < std::ssize(chosen); ++i) chosen[i] = moving[spread(i, std::ssize(chosen), std::ssize(moving))];
  return chosen;
}

VideoMotion::VideoMotion(const Scene& scene, RobotSurface surface, int pairs, int threads)
    : surface_(std::move(surface)),
      gap_(std::max<int>(1, std::lround(kGapSeconds * scene.recording().fps()))),
      threads_(threads) {
  const auto episodes = sample_episodes(scene, std::max(kMostEpisodes, pairs / 3));
  const int per_episode = std::max<int>(1, pairs / std::ssize(episodes));
  for (const auto& [episode, motion] : episodes) {
    Clip clip{motion, moving_moments(motion, per_episode, gap_)};
    clip.flow.resize(clip.frames.size());
    try {
      parallel_for(std::ssize(clip.frames), threads, [&](int i) {
        const auto images =
            scene.recording().frames(episode, scene.camera_index(), std::array{clip.frames[i], clip.frames[i] + gap_});
        clip.flow[i] = optical_flow(images[0], images[1], fit_camera(motion.camera, kSide));
      });
      clips_.push_back(std::move(clip));
    } catch (const InputError& error) {
      logger().warn("left out of the check: {}", error.what());
    }
  }
}

int VideoMotion::pair_count() const {
  int count = 0;
  for (const Clip& clip : clips_) count += static_cast<int>(clip.frames.size());
  return count;
}

Agreement VideoMotion::agreement(const Change& change) const {
  Agreement total;
  std::optional<Renderer> renderer;
  for (const Clip& clip : clips_) {
    EpisodeScene scene = clip.scene;
    change(scene);
    const Camera camera = fit_camera(scene.camera, kSide);
    if (!renderer || renderer->camera() != camera) renderer.emplace(surface_, camera);
    std::vector<Agreement> pairs(clip.frames.size());
    parallel_for(std::ssize(pairs), threads_, [&](int i) {
      compare(scene.render(*renderer, clip.frames[i]), scene.render(*renderer, clip.frames[i] + gap_), clip.flow[i],
              pairs[i]);
    });
    for (const Agreement& pair : pairs) {
      total = {total.agreeing + pair.agreeing, total.compared + pair.compared, total.in_view + pair.in_view};
    }
  }
  return total;
}

}  // namespace tvla
