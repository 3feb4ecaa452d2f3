#include "labels/calibration/calibrate_job.h"

#include <opencv2/core/utility.hpp>

#include "core/errors.h"
#include "core/log.h"
#include "labels/calibration/calibration_output.h"
#include "labels/calibration/retiming.h"
#include "labels/output_folder.h"

namespace tvla {
namespace {

struct CalibrateSettings {
  SearchOptions search;
  int views = 0;
  std::string mask_camera;
  std::optional<StillPatterns> stills;
};

std::optional<StillPatterns> read_patterns(const Config& section) {
  if (section.keys().empty()) return std::nullopt;
  StillPatterns patterns{section.get<fs::path>("joints"), section.find<fs::path>("images").value_or(""),
                         section.find<fs::path>("masks").value_or("")};
  if (patterns.images.empty() && patterns.masks.empty())
    section.reject("images", "is missing; give it, `masks` or both");
  return patterns;
}

CalibrateSettings read_settings(const Job& job) {
  const Config section = job.config.section("calibrate");
  CalibrateSettings settings{.views = section.within("views", 32, 8, 256),
                             .mask_camera = section.get<std::string>("masks", ""),
                             .stills = read_patterns(section.section("stills"))};
  const Config guess = section.section("guess");
  if (const auto given = find_pose(guess)) settings.search.guess = PoseConvention::read(guess).apply(*given);
  settings.search.candidates = section.within("candidates", settings.search.guess ? 600 : 3000, 1, 1'000'000);
  settings.search.threads = section.within("threads", cv::getNumberOfCPUs(), 1, 4096);
  settings.search.seed = job.seed;
  return settings;
}

// Until it is fitted, an unknown lens is an ordinary one.
Intrinsics usual_lens() { return {.fovy = 50 * kDegree}; }

std::optional<std::string> doubt_about(const SearchResult& result) {
  constexpr double kLeastSupport = 0.4;
  const OutlineFit& fit = result.fit;
  if (fit.overlap == 0) return "the robot hardly moves in the pictures, or is not in them";
  if (fit.support < kLeastSupport) {
    return fmt::format(
        "no pose fits: at best {:.0f}% of the outline lies on an edge. Check that the camera is fixed, and "
        "the joints' units and order, `camera.intrinsics`, `camera.flip` and `robot.time_offset`; or raise "
        "`calibrate.candidates`",
        100 * fit.support);
  }
  if (result.better_zoom) {
    return fmt::format(
        "a focal length {:.2f} times the given one fits far better. Correct `camera.intrinsics`, or leave them out",
        *result.better_zoom);
  }
  if (result.rival > 0) {
    return fmt::format("a pose {:.0f} degrees away fits as well. Move more joints, or give `calibrate.guess`",
                       result.rival / kDegree);
  }
  if (fit.rotation_error > 2 * kDegree || fit.position_error > 0.05 || fit.zoom_error > 0.05) {
    return fmt::format(
        "it is uncertain by {:.1f} degrees, {:.0f}% of the distance and {:.0f}% of the focal length. Move "
        "more joints further, towards the camera too, or give `camera.intrinsics`",
        fit.rotation_error / kDegree, 100 * fit.position_error, 100 * fit.zoom_error);
  }
  return std::nullopt;
}

// Fits again with the stills that were taken in motion put right, and returns their names.
std::vector<std::string> refit_retimed(SearchResult& result, Footage& footage, const Camera& camera, const Robot& robot,
                                       SearchOptions options) {
  constexpr int kRounds = 2;
  constexpr int kSide = 160;
  const RobotSurface surface(robot);
  std::vector<std::string> moved;
  for (int round = 0; round < kRounds && result.fit.overlap > 0; ++round) {
    const Placement& placement = result.fit.placement;
    const auto before = std::exchange(
        moved, retime_stills(footage, robot, Renderer(surface, fit_camera(zoomed(camera, placement.zoom), kSide)),
                             placement.X_WC));
    if (moved.empty() && before.empty()) break;
    options.guess = placement.X_WC;
    options.candidates = 30;
    result = search_pose(footage, camera, robot, options);
  }
  if (!moved.empty())
    logger().warn(
        "the joints of the stills {} were read at another moment than their pictures; photograph the arm at rest",
        moved);
  return moved;
}

// `camera` is that of the pictures, flipped as they are.
Json calibrate(const Footage& recorded, const Camera& camera, const Robot& robot, const SearchOptions& options,
               const fs::path& file) {
  claim_folder(file.parent_path().parent_path(), "calibrate");
  Footage footage = recorded;
  SearchResult result = search_pose(footage, camera, robot, options);
  std::vector<std::string> retimed;
  if (footage.has_masks() && footage.views.front().q.size() > 0)
    retimed = refit_retimed(result, footage, camera, robot, options);

  const auto& [X_WC, zoom] = result.fit.placement;
  const Renderer renderer(RobotSurface(robot), zoomed(camera, zoom));
  const Camera true_view = flip_camera(renderer.camera(), footage.orientation);
  const std::optional<std::string> doubt = doubt_about(result);
  // A doubtful fit goes where no job picks it up, and where it leaves an earlier good one alone.
  const fs::path written = doubt ? file.parent_path() / "doubtful" / file.filename() : file;
  AtomicFolder folder(written.parent_path());
  write_file(folder.staging() / written.filename(), calibration_text(footage.camera_name, true_view, X_WC));
  write_fit_overlays(footage, renderer, X_WC, folder.staging() / "overlays");
  folder.commit();
  if (doubt)
    reject("the recording does not determine the camera: {}. The best fit is in {}, beside its overlays", *doubt,
           written.string());

  Json report = {{"file", file}, {"views", footage.views.size()}};
  report.update(describe_fit(result, true_view, options.free_zoom));
  if (footage.has_masks()) report["mask_iou"] = mask_iou(recorded, renderer, X_WC);
  if (!retimed.empty()) report["retimed"] = {{"stills", retimed}, {"mask_iou", mask_iou(footage, renderer, X_WC)}};
  return report;
}

Json calibrate_stills(const Job& job, CalibrateSettings settings) {
  const std::string name = "stills";
  const SceneSettings scene = read_scene_settings(job, name);
  job.reject_unread();
  const Footage footage = read_stills(*settings.stills, scene, settings.views);
  settings.search.free_zoom = !scene.camera.intrinsics;
  const Camera true_view = scene.camera.intrinsics.value_or(usual_lens()).at(footage.size);
  return calibrate(footage, flip_camera(true_view, footage.orientation), scene.robot.robot, settings.search,
                   calibration_file(job, name));
}

Json calibrate_dataset(const Job& job, const DatasetSettings& dataset, SceneSettings given,
                       CalibrateSettings settings) {
  CameraRig& rig = given.camera;
  if (rig.poses && !rig.poses->link.empty())
    reject("`camera.pose.link` is set, and `tvla calibrate` finds only a fixed camera");
  if (rig.poses)
    logger().warn("`tvla label` will use `camera.pose`, and not this calibration, until that key is removed");
  rig.poses = CameraPoses{.X_PC = Pose::Identity()};
  const Recording recording(dataset);
  settings.search.free_zoom = !rig.intrinsics && !recording.calibration(0, find_camera(recording, rig.name));
  if (settings.search.free_zoom) rig.intrinsics = usual_lens();

  const RecordedScene scene(std::move(given), recording);
  constexpr int kMostEpisodes = 4;  // a few views of many episodes would leave each with too few to compare with
  const std::map<int, EpisodeScene> episodes = sample_episodes(scene, kMostEpisodes);
  const Footage footage = sample_recording(scene, episodes, settings.mask_camera, settings.views);
  const Camera& shown = episodes.begin()->second.camera;
  return calibrate(footage, shown, scene.robot(), settings.search, calibration_file(job, dataset.name));
}

}  // namespace

Json run_calibrate_job(const Job& job) {
  const CalibrateSettings settings = read_settings(job);
  if (settings.stills) return calibrate_stills(job, settings);
  return for_each_dataset(job, [&](const DatasetSettings& dataset, SceneSettings scene) {
    return calibrate_dataset(job, dataset, std::move(scene), settings);
  });
}

}  // namespace tvla
