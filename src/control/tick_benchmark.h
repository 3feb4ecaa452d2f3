#pragma once

#include <functional>

#include "core/json.h"
#include "tvla/controller.h"

namespace tvla {

struct TickBenchmark {
  std::int64_t ticks = 1'000'000;
  double interval_us = 25;  ///< Of wall time between ticks, each of which stands for a millisecond.
  /// The calling thread's running total of calls to the allocator.
  std::function<std::uint64_t()> allocations;
};

/// Times every tick of a Controller, on one core, while `agent` plans without a pause on the others.
Json time_ticks(std::unique_ptr<Agent> agent, const TickBenchmark& benchmark);

/// Runs one episode of `replans` calls in stepped mode. Gives the memory and the call's latency for each tenth of it.
Json soak(std::unique_ptr<Agent> agent, int replans);

}  // namespace tvla
