#include "train/job/data_checks.h"

#include <numbers>

#include "core/errors.h"
#include "core/log.h"
#include "data/idling.h"
#include "train/statistics.h"

namespace tvla {
namespace {

constexpr double kLargestAngle = 4 * std::numbers::pi;  // twice the reach of any arm's joint
constexpr double kNarrowestSpread = 0.1;                // normalised, where the statistics' own data spans 2
constexpr double kWorryingIdleShare = 0.05;             // of the episodes
constexpr std::string_view kOwnStatistics =
    "or take statistics from this data by removing `policy.normalization: keep`";

void require_radians(std::string_view key, std::span<const Dimension> dimensions, const Table& table) {
  if (table.width != std::ssize(dimensions)) return;
  for (int i = 0; i < table.width; ++i) {
    if (dimensions[i].kind != Quantity::joint_position || dimensions[i].unit != "rad") continue;
    for (int row = 0; row < table.rows(); ++row) {
      if (std::abs(table.row(row)[i]) <= kLargestAngle) continue;
      reject(
          "`{0}` reaches {1:.4g}, which is no joint position in rad; a robot gets the data's own units, so give those "
          "in `policy.{2}.units` and `policy.{2}.kinds`, as in [deg, deg, percent]",
          dimensions[i].name, table.row(row)[i], key);
    }
  }
}

void require_order(std::string_view what, std::span<const Dimension> dimensions, const ColumnInfo& column) {
  const auto names = std::views::transform(dimensions, &Dimension::name);
  if (std::ranges::equal(names, column.dimensions) || !std::ranges::is_permutation(names, column.dimensions)) return;
  reject("the data's {} is [{}], and that of `train.init` is [{}]; reorder it, {}", what,
         fmt::join(column.dimensions, ", "), fmt::join(names, ", "), kOwnStatistics);
}

/// `normalized` gives one frame's values.
void require_scale(std::string_view what, std::span<const Dimension> dimensions, const Corpus& corpus,
                   const std::function<std::vector<double>(const CorpusEpisode&, int)>& normalized) {
  struct Tally {
    double least = INFINITY;
    double most = -INFINITY;
    std::int64_t far = 0;
  };
  std::vector<Tally> tallies(dimensions.size());
  std::int64_t frames = 0;
  for (const CorpusEpisode& episode : corpus.episodes) {
    for (int frame = 0; frame < episode.length; ++frame, ++frames) {
      for (auto tally = tallies.begin(); const double value : normalized(episode, frame)) {
        *tally = {std::min(tally->least, value), std::max(tally->most, value),
                  tally->far + (std::abs(value) > kNormalizedBound ? 1 : 0)};
        ++tally;
      }
    }
  }
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    if (2 * tallies[i].far <= frames) continue;
    reject("the {} `{}` lies far outside the statistics of `train.init`, as degrees would for radians; convert it, {}",
           what, dimensions[i].name, kOwnStatistics);
  }
  if (std::ranges::all_of(tallies, [](const Tally& tally) { return tally.most - tally.least < kNarrowestSpread; })) {
    reject("the {} hardly moves by the statistics of `train.init`, as radians would for degrees; convert it, {}", what,
           kOwnStatistics);
  }
}

}  // namespace

void require_declared_units(const ActionSpace& space, const Corpus& corpus) {
  for (const CorpusEpisode& episode : corpus.episodes) {
    require_radians("state", space.state, episode.states);
    require_radians("actions", space.actions, episode.actions);
  }
}

void require_statistics_to_fit(const PolicySpec& spec, const Corpus& corpus) {
  const ActionSpace& space = spec.space;
  require_order("action", space.actions, corpus.action);
  if (spec.info().uses_state) require_order("state", space.state, corpus.state);
  if (spec.prompt.state && space.state_normalizer.method != Normalization::identity) {
    require_scale("state", space.state, corpus,
                  [&](const CorpusEpisode& episode, int frame) { return space.encode_state(episode.state(frame)); });
  }
  // The first step of a relative action is always small, so it says little.
  if (space.has_relative_actions() || space.action_normalizer.method == Normalization::identity) return;
  require_scale("action", space.actions, corpus, [&](const CorpusEpisode& episode, int frame) {
    std::vector<double> action = episode.chunk(frame, 1);
    space.encode_actions(action, episode.state_for(space, frame));
    return action;
  });
}

void report_crossed_cameras(const Corpus& corpus) {
  const auto is_named_after = [](const RecordedCamera& camera, const std::string& column) {
    return column.find(camera.name) != std::string::npos;
  };
  for (const Recording& recording : corpus.recordings) {
    for (const RecordedCamera& camera : recording.cameras()) {
      for (const RecordedCamera& other : recording.cameras()) {
        const bool repeated = &other < &camera && other.column == camera.column;
        if (!repeated && !(is_named_after(other, camera.column) && !is_named_after(other, other.column))) continue;
        logger().warn("in {}, camera `{}` reads `{}` and `{}` reads `{}`; check `dataset.cameras`",
                      recording.settings().name, camera.name, camera.column, other.name, other.column);
      }
    }
  }
}

void report_idle_starts(const Corpus& corpus, int horizon) {
  if (corpus.state.width == 0) return;
  for (const Recording& recording : corpus.recordings) {
    std::vector<Stretch> waits = idle_stretches(recording);
    std::erase_if(waits, [&](const Stretch& stretch) { return stretch.first > 0 || stretch.frames <= horizon; });
    if (waits.size() < kWorryingIdleShare * recording.episodes().size()) continue;
    const Stretch longest = std::ranges::max(waits, {}, &Stretch::frames);
    logger().warn(
        "{} of the {} episodes of {} begin by standing still for more than a chunk (episode {}: {} frames); a policy "
        "may learn never to start, unless that wait is part of the task",
        waits.size(), recording.episodes().size(), recording.settings().name, longest.episode, longest.frames);
  }
}

}  // namespace tvla
