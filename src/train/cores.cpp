#include "train/cores.h"

#include <ATen/Parallel.h>
#include <omp.h>

namespace tvla {

CoreShare::CoreShare(int threads) : previous_(at::get_num_threads()) {
  if (threads > 0) omp_set_num_threads(threads);
}

CoreShare::~CoreShare() { omp_set_num_threads(previous_); }

int available_cores() { return omp_get_num_procs(); }

}  // namespace tvla
