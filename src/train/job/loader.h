#pragma once

#include "train/job/sample_stream.h"
#include "train/job/setup.h"
#include "train/prefetcher.h"

namespace tvla {

/// One rank's share of each step's samples, as micro-batches. Once an episode turns out to be damaged, and the job
/// allows it, other samples are drawn in place of its own.
class Loader {
 public:
  Loader(const Setup& setup, const Ranks& ranks, std::int64_t first_step);

  std::vector<Batch> next();
  /// Those of the `round`-th batch of held-out samples, which is always the same, and is not augmented.
  /// None if every held-out episode is damaged.
  std::vector<Batch> held_out(int round);
  const std::set<int>& damaged() const { return damaged_; }
  bool cached() const { return frames_.cached(); }

 private:
  void start_prefetching();
  void leave_out(const DamagedEpisode& damage);
  bool has_whole_episode(const EpisodeSet& episodes) const;
  Sample draw(const SampleStream& stream, std::int64_t n) const;
  /// Micro-batches are numbered through the steps.
  Batch make(std::int64_t micro_batch, const BatchMaker& maker, const SampleStream& stream) const;

  const Setup& setup_;
  int share_;  // of a step's samples
  int first_;  // where that share starts
  int passes_;
  FittedFrames frames_;

  BatchMaker maker_;
  SampleStream samples_;
  std::int64_t step_;      // the next one's
  std::set<int> damaged_;  // episodes; it changes only while there is no prefetcher
  std::optional<Prefetcher<Batch>> prefetcher_;
};

}  // namespace tvla
