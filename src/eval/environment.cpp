#include "eval/environment.h"

#include "core/errors.h"
#include "core/spelling.h"

namespace tvla {
namespace {

std::map<std::string, std::function<EnvironmentFactory(const Config&)>>& kinds() {
  static std::map<std::string, std::function<EnvironmentFactory(const Config&)>> registered;
  return registered;
}

}  // namespace

EnvironmentKind::EnvironmentKind(std::string name, std::function<EnvironmentFactory(const Config&)> configure) {
  kinds().emplace(std::move(name), std::move(configure));
}

EnvironmentFactory configure_environment(const Config& section) {
  const auto name = section.get<std::string>("name");
  if (const auto kind = kinds().find(name); kind != kinds().end()) return kind->second(section);
  std::vector<std::string> known;
  for (const auto& [each, configure] : kinds()) known.push_back(each);
  section.reject("name", fmt::format("is `{}`, which is no environment of this build; {}", name, suggest(name, known)));
}

}  // namespace tvla
