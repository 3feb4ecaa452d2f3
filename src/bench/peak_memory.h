#pragma once

#include <sys/resource.h>

namespace tvla {

/// The most that this process has had resident.
inline double peak_memory_gb() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e9;
}

}  // namespace tvla
