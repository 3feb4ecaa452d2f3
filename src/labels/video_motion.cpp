#include "labels/video_motion.h"

#include <opencv2/imgproc.hpp>
#include <opencv2/video/tracking.hpp>

#include "core/errors.h"
#include "core/log.h"
#include "core/workers.h"
#include "labels/pictures.h"

namespace tvla {
namespace {

constexpr int kSide = 320;          // px; every video is compared at this size
constexpr double kStill = 1;        // px
constexpr double kTolerance = 0.3;  // of the speed
constexpr int kPairsPerEpisode = 3;
constexpr double kGapSeconds = 0.13;  // long enough to move pixels, short enough for optical flow to follow them

cv::Mat optical_flow(const Image& earlier, const Image& later, const Camera& camera) {
  std::array<cv::Mat, 2> grey;
  cv::cvtColor(to_picture(earlier, camera), grey[0], cv::COLOR_RGB2GRAY);
  cv::cvtColor(to_picture(later, camera), grey[1], cv::COLOR_RGB2GRAY);
  cv::Mat flow;
  cv::DISOpticalFlow::create(cv::DISOpticalFlow::PRESET_MEDIUM)->calc(grey[0], grey[1], flow);
  return flow;
}

double moving_share(const cv::Mat_<cv::Vec2f>& flow) {
  const auto moves = [](const cv::Vec2f& pixel) { return cv::norm(pixel) >= kStill; };
  return static_cast<double>(std::count_if(flow.begin(), flow.end(), moves)) / static_cast<double>(flow.total());
}

// Up to `count` frames t, spread over the moments at which the joints move from t to t + `gap`.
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

}  // namespace

VideoMotion::VideoMotion(const RecordedScene& scene, RobotSurface surface, int pairs, int threads)
    : surface_(std::move(surface)),
      gap_(std::max<int>(1, std::lround(kGapSeconds * scene.recording().fps()))),
      threads_(threads) {
  const auto episodes = sample_episodes(scene, std::max(1, pairs / kPairsPerEpisode));
  for (const int episode : std::views::keys(episodes)) {
    const EpisodeScene& motion = episodes.at(episode);
    const std::vector<int> frames = moving_moments(motion, pairs / std::ssize(episodes), gap_);
    Clip clip{motion, std::vector<Pair>(frames.size())};
    try {
      parallel_for(std::ssize(frames), threads, [&](int i) {
        const auto images =
            scene.recording().frames(episode, scene.camera_index(), std::array{frames[i], frames[i] + gap_});
        const cv::Mat flow = optical_flow(images[0], images[1], fit_camera(motion.camera, kSide));
        clip.pairs[i] = {frames[i], flow, moving_share(flow)};
      });
      clips_.push_back(std::move(clip));
    } catch (const InputError& error) {
      logger().warn("left out of the check: {}", error.what());
    }
  }
}

int VideoMotion::pair_count() const {
  int count = 0;
  for (const Clip& clip : clips_) count += static_cast<int>(clip.pairs.size());
  return count;
}

bool VideoMotion::shows_motion() const {
  constexpr double kMoreThanNoise = 0.01;
  std::ptrdiff_t moving = 0;
  for (const Clip& clip : clips_) {
    moving += std::ranges::count_if(clip.pairs, [](const Pair& pair) { return pair.moving > kMoreThanNoise; });
  }
  return 2 * moving > pair_count();
}

Agreement VideoMotion::compare(const EpisodeScene& scene, const Renderer& renderer, const Pair& pair) const {
  // Where the background streams past a camera on the arm, it is by standing still that the fingers show.
  const bool stillness_counts = pair.moving > 0.5 && (scene.camera_link >= 0 || scene.X_PC.size() > 1);
  // Optical flow is good to about half a pixel of the video, however far a small one has been enlarged.
  const double noise = std::max(1.0, static_cast<double>(renderer.camera().width) / scene.camera.width) / 2;
  const double still = std::max(kStill, 1.5 * noise);
  const SurfaceImage earlier = scene.render(renderer, pair.frame);
  Agreement agreement;
  for (const PixelFlow& pixel : surface_flow(earlier, scene.render(renderer, pair.frame + gap_))) {
    const cv::Vec2f rendered(pixel.dx, pixel.dy);
    const auto& seen = pair.flow.at<cv::Vec2f>(pixel.y, pixel.x);
    const double speed = std::max(cv::norm(rendered), cv::norm(seen));
    ++agreement.in_view;
    agreement.depths += earlier.depth[pixel.y * earlier.camera.width + pixel.x];
    if (speed < still && !stillness_counts) continue;
    ++agreement.compared;
    if (speed < still || cv::norm(rendered - seen) < std::max(noise, kTolerance * speed)) ++agreement.agreeing;
  }
  return agreement;
}

Agreement VideoMotion::agreement(const Change& change) const {
  Agreement total;
  std::optional<Renderer> renderer;
  for (const Clip& clip : clips_) {
    EpisodeScene scene = clip.scene;
    change(scene);
    const Camera camera = fit_camera(scene.camera, kSide);
    if (!renderer || renderer->camera() != camera) renderer.emplace(surface_, camera);
    std::vector<Agreement> pairs(clip.pairs.size());
    parallel_for(std::ssize(pairs), threads_, [&](int i) { pairs[i] = compare(scene, *renderer, clip.pairs[i]); });
    for (const Agreement& pair : pairs) {
      total = {total.agreeing + pair.agreeing, total.compared + pair.compared, total.in_view + pair.in_view,
               total.depths + pair.depths};
    }
  }
  return total;
}

}  // namespace tvla
