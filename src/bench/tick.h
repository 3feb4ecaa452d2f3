#pragma once

#include "core/json.h"
#include "tvla/policy.h"

namespace tvla {

struct TickBenchmark {
  std::int64_t ticks = 1'000'000;
  double interval_us = 25;     ///< Of wall time between ticks, each of which stands for a millisecond.
  std::optional<int> replans;  ///< If set, gives the memory and the latency for each tenth of that many calls instead.
  fs::path bundle;             ///< If empty, a tiny model with random weights.
  PolicyOptions policy;
};

/// Times every tick of a Controller on one core, while its worker plans as often as it can on the others.
/// To count allocations it starts the program again, with the counting library preloaded.
Json benchmark_ticks(const TickBenchmark& benchmark);

}  // namespace tvla
