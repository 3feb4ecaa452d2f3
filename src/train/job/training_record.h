#pragma once

#include "train/job/run_identity.h"

namespace tvla {

/// What a bundle knows of its own training, so that no later run in the same folder can be mistaken for it.
struct TrainingRecord {
  /// `earlier` is the record of the bundle that the run started from.
  static TrainingRecord of(const RunIdentity& run, std::int64_t steps, const std::optional<TrainingRecord>& earlier);
  /// Empty if the bundle has none, as after an import.
  static std::optional<TrainingRecord> read(const fs::path& bundle);
  Json to_json() const;

  /// The corpus's episodes that the run held out, and that these weights have never been trained on.
  EpisodeSet held_out_of(const Corpus& corpus) const;

  std::uint64_t run = 0;  ///< RunIdentity::digest
  std::int64_t steps = 0;
  std::set<std::uint64_t> trained;  ///< Fingerprints of episodes, here and in `held_out`.
  std::set<std::uint64_t> held_out;
};

}  // namespace tvla
