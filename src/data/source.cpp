#include "data/source.h"

#include <regex>

#include "core/errors.h"

namespace tvla {
namespace {

struct Registration {
  std::function<bool(const fs::path&)> recognises;
  std::function<std::unique_ptr<Source>(const DatasetSettings&)> open;
};

std::map<std::string, Registration>& formats() {
  static std::map<std::string, Registration> by_marks;
  return by_marks;
}

}  // namespace

Format::Format(std::string marks, std::function<bool(const fs::path&)> recognises,
               std::function<std::unique_ptr<Source>(const DatasetSettings&)> open) {
  formats()[std::move(marks)] = {std::move(recognises), std::move(open)};
}

bool is_dataset(const fs::path& path) {
  return std::ranges::any_of(formats(), [&](const auto& format) { return format.second.recognises(path); });
}

bool is_named_as_depth(const std::string& column) {
  return std::regex_search(column, std::regex("depth", std::regex::icase));
}

std::unique_ptr<Source> open_source(const DatasetSettings& settings) {
  if (!fs::exists(settings.path)) reject("the dataset {} does not exist", settings.path.string());
  std::vector<std::string> known;
  for (const auto& [marks, format] : formats()) {
    if (format.recognises(settings.path)) return format.open(settings);
    known.push_back(marks);
  }
  reject("{} is not a dataset of a known format: {}", settings.path.string(), fmt::join(known, "; "));
}

}  // namespace tvla
