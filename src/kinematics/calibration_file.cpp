#include "kinematics/calibration_file.h"

#include <tinyxml2.h>
#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cmath>

#include "core/errors.h"

namespace tvla {
namespace {

using Words = CalibrationFile::Words;

constexpr std::size_t kLargestFile = std::size_t{4} << 20;
constexpr int kMostValues = 200'000;  // YAML aliases can make a small file endless
constexpr int kDeepest = 16;

std::vector<std::string> split(std::string_view text, std::string_view separators = " \t\r\n,;[]") {
  std::vector<std::string> words;
  for (auto start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

// In "0,5 1,25" the commas are decimal; in "500,0,320" and in "0.5,1" they part numbers.
bool has_decimal_commas(std::string_view text) {
  if (text.find('.') != text.npos) return false;
  const std::vector<std::string> words = split(text, " \t\r\n;");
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
  for (const auto& member : node) {
    if (node.IsMap()) {
      flatten(member.second, key_below(key, member.first.Scalar()), words, depth + 1, budget);
    } else {
      flatten(member, key, words, depth + 1, budget);
    }
  }
}

void flatten(const tinyxml2::XMLElement& parent, const std::string& key, Words& words) {
  if (parent.GetText() != nullptr) words[key] = split(parent.GetText());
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
  if (root.IsScalar()) return {{"", split(root.Scalar())}};  // rows of bare numbers read as one long word
  Words words;
  int budget = kMostValues;
  flatten(root, "", words, 0, budget);
  return words;
} catch (const YAML::Exception& error) {
  reject("{} is not a calibration file that can be read: {}", name, error.what());
}

template <typename T>
std::vector<std::string> words_of(std::string_view bytes) {
  std::vector<std::string> words;
  for (; bytes.size() >= sizeof(T); bytes.remove_prefix(sizeof(T))) {
    T value;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
    words.push_back(fmt::to_string(double{value}));
  }
  return words;
}

Words parse_npy(std::string_view bytes, const std::string& name) {
  constexpr std::size_t kPreamble = 10;  // it ends in the header's length, whose byte may be a newline
  const std::size_t end = bytes.find('\n', kPreamble);
  const std::string_view header = bytes.substr(0, end);
  const auto says = [&](std::string_view part) { return header.find(part) != std::string_view::npos; };
  if (end == std::string_view::npos || !says("'fortran_order': False") || !(says("'<f4'") || says("'<f8'"))) {
    reject("{} must hold a float32 or float64 array in C order; save np.ascontiguousarray(x, float)", name);
  }
  bytes.remove_prefix(end + 1);
  return {{"", says("'<f4'") ? words_of<float>(bytes) : words_of<double>(bytes)}};
}

}  // namespace

CalibrationFile::CalibrationFile(const fs::path& path) : name_(path.string()) {
  const MappedFile file(path);
  std::string_view text = file.text();
  if (text.size() > kLargestFile) reject("{} is over 4 MiB, too large for a calibration file", name_);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.starts_with("\x93NUMPY")) {
    words_ = parse_npy(text, name_);
  } else {
    words_ = text.starts_with('<') ? parse_xml(text, name_) : parse_yaml(text, name_);
  }
}

bool CalibrationFile::has_any(std::initializer_list<std::string> keys) const {
  return std::ranges::any_of(keys, [&](const std::string& key) { return has(key); });
}

std::string CalibrationFile::text(const std::string& key) const {
  return has(key) ? fmt::to_string(fmt::join(words_.at(key), " ")) : "";
}

std::vector<double> CalibrationFile::numbers(std::initializer_list<std::string> keys,
                                             std::initializer_list<std::size_t> counts) const {
  const auto* const key = std::ranges::find_if(keys, [&](const std::string& candidate) { return has(candidate); });
  if (key == keys.end()) reject("{} has no `{}`; is it the right kind of calibration file?", name_, *keys.begin());
  const std::string what = key->empty() ? "the matrix" : "`" + *key + "`";
  std::vector<double> values;
  for (const std::string& word : words_.at(*key)) {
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
