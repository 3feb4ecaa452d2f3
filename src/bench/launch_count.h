#pragma once

#include "ops/cuda/backend.h"

namespace tvla {

/// While one lives, a policy on the CPU takes a GPU's path, with the CUDA backend and graphs, and each kernel that it
/// would launch is counted. tvla's kernels and the large products are not run, so its actions mean nothing.
///
/// A LibTorch op or a cuBLASLt product counts as one kernel, and so does an op that a GPU's host would do itself.
class LaunchCounter {
 public:
  LaunchCounter();
  LaunchCounter(const LaunchCounter&) = delete;
  LaunchCounter& operator=(const LaunchCounter&) = delete;
  ~LaunchCounter();

  /// The launches of `work`, which runs on this thread.
  static std::int64_t count(const std::function<void()>& work);

 private:
  std::unique_ptr<Ops> backend_;
  const Ops* cpu_backend_;
};

}  // namespace tvla
