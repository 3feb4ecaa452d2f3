#pragma once

#include <string>

namespace tvla {

/// This process's place among those that `torchrun` or `srun` started.
struct Launch {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  std::string address;  ///< Where the ranks meet.
  int port = 0;
  bool launcher_has_store = false;  ///< torchrun already listens there.
  int attempt = 0;                  ///< How often torchrun or Slurm has restarted the job.

  /// A lone process unless the launcher's variables say otherwise. Rejects an incomplete set.
  static Launch from_environment();
};

}  // namespace tvla
