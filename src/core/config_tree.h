#pragma once

#include <list>
#include <span>
#include <string>
#include <string_view>

#include "core/json.h"

namespace tvla {

/// One value of a YAML document, with where it was written and whether anything has read it.
struct ConfigNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;                 // in the parent map
  std::string text;                // of a scalar
  std::list<ConfigNode> children;  // a list, so that views stay valid while defaults are added
  std::string origin;              // "job.yaml:12" or "--set"; empty for a default
  fs::path folder;                 // what a relative path in this value starts from
  bool asked_for = false;
  Json resolved;  // the value as it was understood

  ConfigNode* child(std::string_view name);
};

/// Parses YAML, laid over the files or built-in configs that its `extends` key names.
ConfigNode parse_config_tree(std::string_view text, const std::string& source, const fs::path& folder);

/// `name` is a path under configs/ without ".yaml", such as "robots/panda".
ConfigNode built_in_config_tree(std::string_view name);

/// Applies one "dotted.key=value". The value is YAML; a number in the key picks an element of a list.
void apply_override(ConfigNode& root, const std::string& assignment);

}  // namespace tvla
