#pragma once

#include "train/job/setup.h"

namespace tvla {

/// `<output>/train`, held by one run at a time. Only the first rank makes one.
class RunFolder {
 public:
  /// Rejects a folder that is not a run's or that another run holds, and a bundle that this run did not write.
  /// With `restart` it removes the checkpoints instead.
  RunFolder(const Job& job, bool restart);

  /// Writes what is needed to repeat the run and to score it.
  void describe(const Job& job, const Setup& setup) const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock_{nullptr, std::fclose};
};

}  // namespace tvla
