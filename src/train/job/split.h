#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// Which episodes a run learns from, and which it keeps to be scored on.
struct Split {
  /// Reads `held_out` of a `train` section: a share of each dataset's episodes, or a list of episodes' numbers.
  static Split read(const Config& train, const Corpus& corpus);
  /// What the run in `folder` did with those of its episodes that are in `corpus`; empty if there was no such run.
  static Split load(const fs::path& folder, const Corpus& corpus);

  /// The `run` that `save` noted. Empty if there is none, as for a run whose bundles have no TrainingRecord.
  static std::optional<std::uint64_t> run_in(const fs::path& folder);

  void save(const fs::path& folder, const Corpus& corpus, std::uint64_t run) const;

  EpisodeSet training;
  EpisodeSet held_out;
};

}  // namespace tvla
