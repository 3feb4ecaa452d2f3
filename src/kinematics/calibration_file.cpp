#include "kinematics/calibration_file.h"

#include <tinyxml2.h>
#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cmath>

#include "core/errors.h"
#include "kinematics/numpy_file.h"

namespace tvla {
namespace {

using Words = CalibrationFile::Words;

constexpr int kMostValues = 200'000;  // YAML aliases can make a small file endless
constexpr int kDeepest = 16;

// In "0,5 1,25" the commas are decimal; in "500,0,320" and in "0.5,1" they part numbers.
bool has_decimal_commas(std::string_view text) {
  if (text.find('.') != text.npos) return false;
  const std::vector<std::string> words = split_words(text, " \t\r\n;");
  return words.size() > 1 && std::ranges::any_of(words, [](const std::string& word) {
           return std::ranges::count(word, ',') == 1 && !word.ends_with(',');
         });
}

// ROS and OpenCV keep a matrix's numbers under `data`; they are filed under the matrix's own key.
std::string key_below(const std::string& parent, const std::string& child) {
  if (parent.empty()) return child;
  return child == "data" ? parent : parent + "." + child;
}

void flatten(const YAML::Node& node, const std::string& key, Words& words, int depth, int& budget) {
  if (--budget < 0 || depth > kDeepest) throw YAML::Exception(node.Mark(), "it is too large or too deeply nested");
  if (node.IsScalar()) words[key].push_back(node.Scalar());
  if (node.IsNull()) words[key].emplace_back("null");  // left out of a list, it would shift the numbers after it
  int sections = 0;                                    // those of a list are told apart by their position
  for (const auto& member : node) {
    if (node.IsMap()) {
      flatten(member.second, key_below(key, member.first.Scalar()), words, depth + 1, budget);
    } else {
      flatten(member, member.IsMap() ? key_below(key, std::to_string(sections++)) : key, words, depth + 1, budget);
    }
  }
}

void flatten(const tinyxml2::XMLElement& parent, const std::string& key, Words& words) {
  if (parent.GetText() != nullptr) std::ranges::copy(split_words(parent.GetText()), std::back_inserter(words[key]));
  for (const auto* child = parent.FirstChildElement(); child != nullptr; child = child->NextSiblingElement()) {
    flatten(*child, key_below(key, child->Name()), words);
  }
}

Words parse_xml(std::string_view text, const std::string& name) {
  tinyxml2::XMLDocument document;
  if (document.Parse(text.data(), text.size()) != tinyxml2::XML_SUCCESS || document.RootElement() == nullptr) {
    reject("{} is not valid XML: {}", name, document.ErrorStr());
  }
  Words words;
  flatten(*document.RootElement(), "", words);
  return words;
}

Words parse_yaml(std::string_view text, const std::string& name) try {
  // OpenCV's first line is not valid YAML.
  if (text.starts_with("%YAML")) text.remove_prefix(std::min(text.find('\n'), text.size()));
  const YAML::Node root = YAML::Load(std::string(text));
  if (root.IsScalar() && has_decimal_commas(root.Scalar())) reject("{} has decimal commas; write 0.5, not 0,5", name);
  if (root.IsScalar()) return {{"", split_words(root.Scalar())}};  // rows of bare numbers read as one long word
  Words words;
  int budget = kMostValues;
  flatten(root, "", words, 0, budget);
  return words;
} catch (const YAML::Exception& error) {
  reject("{} is not a calibration file that can be read: {}", name, error.what());
}

// The lines of an INI file, less their comments and margins.
std::vector<std::string> ini_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (std::string line : split_words(text, "\r\n")) {
    line.erase(0, line.find_first_not_of(" \t"));
    line.resize(std::min(line.size(), line.starts_with(';') ? 0 : line.find('#')));
    line.erase(line.find_last_not_of(" \t") + 1);
    if (!line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

bool is_assignment(const std::string& line) { return line.find('=') < line.find_first_of(":{\"'"); }

// Its first value is on the first line, or under a section's heading.
bool is_ini(const std::vector<std::string>& lines) {
  const auto first = std::ranges::find_if(lines, [](const std::string& line) { return !line.starts_with('['); });
  return first != lines.end() && is_assignment(*first);
}

Words parse_ini(const std::vector<std::string>& lines, const std::string& name) {
  Words words;
  std::string section;
  for (const std::string& line : lines) {
    const std::size_t equals = line.find('=');
    const std::vector<std::string> key = split_words(line.substr(0, equals));
    if (key.empty() || !(is_assignment(line) || (line.starts_with('[') && line.find(',') == std::string::npos))) {
      reject("{}: the line `{:.40}` is neither `[section]` nor `key = value`", name, line);
    }
    const std::string joined = fmt::to_string(fmt::join(key, " "));
    if (equals == std::string::npos) {
      section = joined;
    } else {
      std::ranges::copy(split_words(line.substr(equals + 1), " \t,[]\"'"),
                        std::back_inserter(words[key_below(section, joined)]));
    }
  }
  return words;
}

Words parse(std::string_view text, const std::string& name) {
  if (text.empty()) reject("{} is empty", name);
  if (text.starts_with("\x93NUMPY")) return parse_npy(text, name);
  if (text.starts_with("PK\3\4")) return parse_npz(text, name);
  if (text.starts_with('\x80')) reject("{} is a Python pickle; save its arrays with numpy.savez, or as JSON", name);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.starts_with('<')) return parse_xml(text, name);
  const std::vector<std::string> lines = ini_lines(text);
  return is_ini(lines) ? parse_ini(lines, name) : parse_yaml(text, name);
}

}  // namespace

std::vector<std::string> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (auto start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

CalibrationFile::CalibrationFile(const fs::path& path) : name_(path.string()) {
  const MappedFile file(path);
  if (file.text().size() > kLargest) reject("{} is over 4 MiB, too large for a calibration file", name_);
  words_ = parse(file.text(), name_);
}

std::string CalibrationFile::text(const std::string& key) const {
  return words_.contains(key) ? fmt::to_string(fmt::join(words_.at(key), " ")) : "";
}

std::vector<double> CalibrationFile::numbers(const std::string& key, std::initializer_list<std::size_t> counts) const {
  const std::string what = key.empty() ? "the list of numbers" : "`" + key + "`";
  if (!words_.contains(key)) reject("{} must hold bare numbers, with no names", name_);
  std::vector<double> values;
  for (const std::string& word : words_.at(key)) {
    const char* const last = word.data() + word.size();
    const auto [end, error] =
        std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), last, values.emplace_back());
    if (error != std::errc() || end != last || !std::isfinite(values.back())) {
      reject("{}: {} holds `{:.40}`, which is not a finite number", name_, what, word);
    }
  }
  if (counts.size() != 0 && std::ranges::find(counts, values.size()) == counts.end()) {
    reject("{}: {} has {} numbers, and needs {}", name_, what, values.size(), fmt::join(counts, " or "));
  }
  return values;
}

}  // namespace tvla
