#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tvla {

// A TensorBoard event file is the first record followed by any number of the others. Times are Unix seconds.

std::string first_event_record(double time);
std::string scalars_record(double time, std::int64_t step, const std::map<std::string, double>& scalars);

}  // namespace tvla
