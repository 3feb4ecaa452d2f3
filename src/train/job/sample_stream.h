#pragma once

#include "train/job/batch_maker.h"
#include "train/sample_order.h"

namespace tvla {

/// The endless, shuffled samples of some episodes. Sample n depends on n and the seed alone.
class SampleStream {
 public:
  SampleStream(const Corpus& corpus, const EpisodeSet& episodes, const History& history, std::uint64_t seed);

  /// With the window that training draws around the frame.
  Sample for_training(std::int64_t n) const;
  /// With the window that acting would have at the frame.
  Sample for_acting(std::int64_t n) const;
  std::int64_t frames() const;

 private:
  struct Dataset {
    EpisodeSet episodes;
    std::vector<std::int64_t> starts{0};  // of each episode among the dataset's frames, then their count
  };

  static std::vector<Dataset> group(const Corpus& corpus, const EpisodeSet& episodes);
  std::vector<SampleOrder::Source> sources() const;

  const Corpus& corpus_;
  const History& history_;
  std::uint64_t seed_;
  std::vector<Dataset> datasets_;
  SampleOrder order_;
};

}  // namespace tvla
