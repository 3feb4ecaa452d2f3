#pragma once

#include <spdlog/logger.h>

namespace tvla {

/// The library's own logger: it writes only to the handler of `set_log_handler`, and is unknown to spdlog's registry.
spdlog::logger& logger();

}  // namespace tvla
