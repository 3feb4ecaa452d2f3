#pragma once

#include "train/optimizer.h"

namespace tvla {

/// How far a run has come. Every draw is a function of the seed and the step, so no generator's state is kept.
struct RunPosition {
  std::int64_t step = 0;
  double seconds = 0;
};

/// The complete checkpoints in `folder`, oldest first. One that was being written when a run died is not among them.
std::vector<fs::path> list_checkpoints(const fs::path& folder);

/// All ranks call it, and the first writes one file, which any number of ranks can resume from. Only when that is on
/// the disk are all but the newest `keep` removed. `identity` is whatever must not change within a run.
void save_checkpoint(const fs::path& folder, const Optimizer& optimizer, const Ranks& ranks, RunPosition position,
                     const Json& identity, int keep);

class Checkpoint {
 public:
  /// Rejects a file of a newer format.
  explicit Checkpoint(const fs::path& path);

  fs::path path() const { return file_.source(); }
  const Json& identity() const { return identity_; }
  RunPosition position() const { return position_; }
  void restore(Optimizer& optimizer) const;

 private:
  Safetensors file_;
  Json identity_;
  RunPosition position_;
  std::int64_t updates_ = 0;
};

}  // namespace tvla
