#pragma once

#include "core/json.h"

namespace tvla {

/// Sends the library's log and progress to standard error.
void report_to_terminal();

/// For people the result is YAML, but a top-level list of flat records is set as a table.
void print_result(const Json& result, bool as_json);

}  // namespace tvla
