#include "train/job/sample_stream.h"

namespace tvla {

SampleStream::SampleStream(const Corpus& corpus, const EpisodeSet& episodes, const History& history, std::uint64_t seed)
    : corpus_(corpus), history_(history), seed_(seed), datasets_(group(corpus, episodes)), order_(sources(), seed) {}

std::vector<SampleStream::Dataset> SampleStream::group(const Corpus& corpus, const EpisodeSet& episodes) {
  std::vector<Dataset> datasets(corpus.recordings.size());
  for (const int episode : episodes) {
    Dataset& dataset = datasets[corpus.episodes[episode].dataset];
    dataset.episodes.push_back(episode);
    dataset.starts.push_back(dataset.starts.back() + corpus.episodes[episode].length);
  }
  return datasets;
}

std::vector<SampleOrder::Source> SampleStream::sources() const {
  std::vector<SampleOrder::Source> all;
  all.reserve(datasets_.size());
  for (const Dataset& dataset : datasets_) {
    all.push_back({dataset.starts.back(), corpus_.recordings[all.size()].settings().weight});
  }
  return all;
}

Sample SampleStream::for_acting(std::int64_t n) const {
  const auto [source, frame] = order_[n];
  const Dataset& dataset = datasets_[source];
  const auto start = std::ranges::upper_bound(dataset.starts, frame) - 1;
  return {dataset.episodes[start - dataset.starts.begin()], history_.acting_window(static_cast<int>(frame - *start)),
          mix_seed({seed_, static_cast<std::uint64_t>(n)})};
}

Sample SampleStream::for_training(std::int64_t n) const {
  Sample sample = for_acting(n);
  RandomEngine random(sample.seed);
  sample.frames = history_.draw_window(*sample.frames.back(), corpus_.episodes[sample.episode].length, random);
  return sample;
}

std::int64_t SampleStream::frames() const {
  std::int64_t count = 0;
  for (const Dataset& dataset : datasets_) count += dataset.starts.back();
  return count;
}

}  // namespace tvla
