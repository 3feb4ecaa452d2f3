#include "core/json.h"

#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr int kMaxDepth = 64;

// Text that another YAML reader would take for a number, a truth value or nothing.
bool needs_quotes(const std::string& text) {
  static constexpr std::string_view kWords[] = {"true", "false", "yes", "no", "on", "off", "null"};
  return text.empty() || text.find_first_of("+-.0123456789") == 0 || std::ranges::count(kWords, text) > 0;
}

void emit(YAML::Emitter& out, const Json& value) {
  if (value.is_object()) {
    out << YAML::BeginMap;
    for (const auto& [key, member] : value.items()) {
      out << key;
      emit(out, member);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    if (std::ranges::none_of(value, &Json::is_structured)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Json& element : value) emit(out, element);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (needs_quotes(text)) out << YAML::DoubleQuoted;
    out << text;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << value.dump();  // the shortest digits that read back exactly, in any locale
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) reject("{} nests more than {} levels deep", source, kMaxDepth);
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    reject("{} is not valid JSON: {}", source, error.what());
  }
}

Json read_json(const fs::path& path) { return parse_json(MappedFile(path).text(), path.string()); }

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace tvla
