#pragma once

#include "train/job/sample_stream.h"
#include "train/job/setup.h"
#include "train/prefetcher.h"

namespace tvla {

/// One rank's share of each step's samples, as micro-batches.
class Loader {
 public:
  Loader(const Setup& setup, const Ranks& ranks, std::int64_t first_step);

  std::vector<Batch> next();
  /// Those of the `round`-th batch of held-out samples, which is always the same, and is not augmented.
  std::vector<Batch> held_out(int round) const;
  bool cached() const { return frames_.cached(); }

 private:
  /// Micro-batches are numbered through the steps.
  Batch make(std::int64_t micro_batch, const BatchMaker& maker,
             const std::function<Sample(std::int64_t)>& sample) const;

  const Setup& setup_;
  int share_;  // of a step's samples
  int first_;  // where that share starts
  int passes_;
  FittedFrames frames_;

  BatchMaker maker_;
  SampleStream samples_;
  Prefetcher<Batch> prefetcher_;
};

}  // namespace tvla
