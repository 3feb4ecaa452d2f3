#include "train/job/sample_stream.h"

namespace tvla {

SampleStream::SampleStream(const Corpus& corpus, const EpisodeSet& episodes, const History& history, std::uint64_t seed,
                           std::optional<Pairing> pairing)
    : corpus_(corpus),
      history_(history),
      seed_(seed),
      pairing_(pairing),
      datasets_(group(episodes)),
      order_(sources(), seed) {}

std::vector<SampleStream::Dataset> SampleStream::group(const EpisodeSet& episodes) const {
  std::vector<Dataset> datasets(corpus_.recordings.size());
  for (const int episode : episodes) {
    Dataset& dataset = datasets[corpus_.episodes[episode].dataset];
    const int length = corpus_.episodes[episode].length;
    dataset.episodes.push_back(episode);
    dataset.starts.push_back(dataset.starts.back() + (pairing_ ? (length + 1) / 2 : length));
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

SampleStream::Place SampleStream::place_of(std::int64_t draw) const {
  const auto [source, index] = order_[draw];
  const Dataset& dataset = datasets_[source];
  const auto start = std::ranges::upper_bound(dataset.starts, index) - 1;
  return {dataset.episodes[start - dataset.starts.begin()], static_cast<int>(index - *start)};
}

std::vector<std::optional<int>> SampleStream::window_at(int episode, int frame, std::uint64_t seed) const {
  RandomEngine random(seed);
  return history_.draw_window(frame, corpus_.episodes[episode].length, random);
}

Sample SampleStream::for_acting(std::int64_t n) const {
  const auto [episode, frame] = place_of(n);
  return {episode, history_.acting_window(frame), seed_of(n)};
}

Sample SampleStream::for_training(std::int64_t n) const {
  if (pairing_) return one_of_a_pair(n);
  const auto [episode, frame] = place_of(n);
  return {episode, window_at(episode, frame, seed_of(n)), seed_of(n)};
}

Sample SampleStream::one_of_a_pair(std::int64_t n) const {
  const std::int64_t step = n / pairing_->batch;
  const bool is_second = step % 2 == 1;
  const std::int64_t pair =
      (step / 2 + (is_second ? 0 : pairing_->distance() / 2)) * pairing_->batch + n % pairing_->batch;
  const Place place = place_of(pair);
  // The two share the draws of their windows, so that their past frames are neighbours too.
  const std::uint64_t shared = mix_seed({seed_of(pair)});
  const auto window = [&](bool second) {
    const int frame = 2 * place.index + (second == (shared % 2 == 0) ? 1 : 0);
    return window_at(place.episode, std::min(frame, corpus_.episodes[place.episode].length - 1), shared);
  };
  return {place.episode, window(is_second), seed_of(n), Sample::Twin{pair, is_second, window(!is_second)}};
}

std::int64_t SampleStream::frames() const {
  std::int64_t count = 0;
  for (const Dataset& dataset : datasets_) count += dataset.starts.back();
  return count;
}

}  // namespace tvla
