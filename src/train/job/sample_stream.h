#pragma once

#include "train/job/batch_maker.h"
#include "train/sample_order.h"

namespace tvla {

/// Most of the work of decoding a video frame also gives its neighbour, so frames 2k and 2k + 1 are drawn together.
/// One is trained on in an even step and the other `distance()` steps later, in the same place of the batch, and so on
/// the same rank.
struct Pairing {
  int batch = 0;

  /// Odd, so that every second step is spared its decoding, and about 512 samples.
  int distance() const { return 512 / batch | 1; }
};

/// The endless, shuffled samples of some episodes. Sample n depends on n and the seed alone.
class SampleStream {
 public:
  SampleStream(const Corpus& corpus, const EpisodeSet& episodes, const History& history, std::uint64_t seed,
               std::optional<Pairing> pairing = {});

  /// With the window that training draws around the frame.
  Sample for_training(std::int64_t n) const;
  /// With the window that acting would have at the frame. Not for a paired stream, nor is `frames`.
  Sample for_acting(std::int64_t n) const;
  std::int64_t frames() const;

 private:
  struct Dataset {
    EpisodeSet episodes;
    std::vector<std::int64_t> starts{0};  // of each episode among the dataset's frames or pairs, then their count
  };

  /// An episode, and a frame or a pair in it.
  struct Place {
    int episode = 0;
    int index = 0;
  };

  std::vector<Dataset> group(const EpisodeSet& episodes) const;
  Place place_of(std::int64_t draw) const;
  std::uint64_t seed_of(std::int64_t n) const { return mix_seed({seed_, static_cast<std::uint64_t>(n)}); }
  std::vector<std::optional<int>> window_at(int episode, int frame, std::uint64_t seed) const;
  Sample one_of_a_pair(std::int64_t n) const;
  std::vector<SampleOrder::Source> sources() const;

  const Corpus& corpus_;
  const History& history_;
  std::uint64_t seed_;
  std::optional<Pairing> pairing_;
  std::vector<Dataset> datasets_;
  SampleOrder order_;
};

}  // namespace tvla
