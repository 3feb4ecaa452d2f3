#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "core/files.h"

namespace tvla {

using Json = nlohmann::ordered_json;

/// `source` names the text in errors.
Json parse_json(std::string_view text, std::string_view source);
Json read_json(const fs::path& path);

/// Block-style YAML that Config reads back to the same values.
std::string to_yaml(const Json& value);

}  // namespace tvla
