#pragma once

#include <c10/core/Device.h>

#include <functional>

#include "core/json.h"

namespace tvla {

/// Profiles `repeats` runs of `work` on a GPU. The result lists each kernel's launches and milliseconds in one run,
/// longest first. Kernels overlap, so each is charged the time from the end of the one before it; gaps are `idle`.
Json time_kernels(const std::function<void()>& work, c10::Device device, int repeats);

}  // namespace tvla
