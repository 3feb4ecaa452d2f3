#include "train/job/normalization.h"

#include "core/log.h"
#include "train/statistics.h"

namespace tvla {
namespace {

constexpr std::int64_t kValuesAtOnce = 1 << 28;

/// Rows of values that one frame adds to the statistics.
using RowsOfFrame = std::function<std::vector<double>(const CorpusEpisode&, int frame)>;

struct Population {
  const Corpus& corpus;
  const EpisodeSet& episodes;
  int rows_per_frame;
  RowsOfFrame rows_of;

  /// As many dimensions from `first` on as fit in memory together.
  std::vector<std::vector<float>> columns(std::size_t first, std::size_t width) const {
    std::int64_t rows = 0;
    for (const int episode : episodes) rows += corpus.episodes[episode].length * rows_per_frame;
    std::vector<std::vector<float>> values(std::clamp<std::size_t>(kValuesAtOnce / rows, 1, width - first));
    for (std::vector<float>& column : values) column.reserve(rows);
    for (const int episode : episodes) {
      for (int frame = 0; frame < corpus.episodes[episode].length; ++frame) {
        const std::vector<double> block = rows_of(corpus.episodes[episode], frame);
        for (std::size_t row = first; row < block.size(); row += width) {
          for (std::size_t i = 0; i < values.size(); ++i) values[i].push_back(block[row + i]);
        }
      }
    }
    return values;
  }
};

Normalizer fit(std::string_view what, std::span<const Dimension> dimensions, const Population& population,
               Normalization method, double min_range) {
  Normalizer normalizer{.method = method};
  while (normalizer.low.size() < dimensions.size()) {
    for (std::vector<float>& column : population.columns(normalizer.low.size(), dimensions.size())) {
      const Bounds bounds = fit_bounds(std::move(column), method, min_range);
      if (!bounds.remark.empty())
        logger().warn("{} `{}` {}", what, dimensions[normalizer.low.size()].name, bounds.remark);
      normalizer.low.push_back(bounds.low);
      normalizer.range.push_back(bounds.range);
    }
  }
  return normalizer;
}

}  // namespace

void fit_normalizers(ActionSpace& space, const Corpus& corpus, const EpisodeSet& episodes, int horizon,
                     Normalization method, double min_range) {
  space.state_normalizer = Normalizer::identity(space.state.size());
  space.action_normalizer = Normalizer::identity(space.actions.size());
  if (method == Normalization::identity) return;

  const ActionSpace plain = space;
  const auto state = [&](const CorpusEpisode& episode, int frame) { return plain.encode_state(episode.state(frame)); };
  // An absolute action is the same in every chunk that has it, so it counts once.
  const int steps = space.has_relative_actions() ? horizon : 1;
  const auto chunk = [&](const CorpusEpisode& episode, int frame) {
    std::vector<double> rows = episode.chunk(frame, std::min(steps, episode.length - frame));
    plain.encode_actions(rows, episode.state(frame));
    return rows;
  };
  space.state_normalizer = fit("state", space.state, {corpus, episodes, 1, state}, method, min_range);
  space.action_normalizer = fit("action", space.actions, {corpus, episodes, steps, chunk}, method, min_range);
}

}  // namespace tvla
