#include "command.h"
#include "core/errors.h"

namespace tvla {
namespace {

struct Registration {
  std::string kind;
  std::function<bool(const fs::path&)> recognises;
  std::function<Json(const fs::path&, const Overrides&)> describe;
};

std::vector<Registration>& inspectors() {
  static std::vector<Registration> registered;
  return registered;
}

Json inspect(const fs::path& path, const Overrides& overrides) {
  if (!fs::exists(path)) reject("{} does not exist", path.string());
  std::vector<std::string> kinds;
  for (const Registration& inspector : inspectors()) {
    kinds.push_back(inspector.kind);
    if (!inspector.recognises(path)) continue;
    Json result = {{"kind", inspector.kind}};
    result.update(inspector.describe(path, overrides));
    return result;
  }
  reject("{} is none of the things that this build can inspect: {}", path.string(), fmt::join(kinds, ", "));
}

const Command kInspect("inspect", "Describe and check a dataset, a bundle, a URDF or a label set", [](CLI::App& app) {
  const auto path = std::make_shared<fs::path>();
  app.add_option("PATH", *path, "The file or folder")->required();
  return [path](const Overrides& overrides) { return inspect(*path, overrides); };
});

}  // namespace

Inspector::Inspector(std::string kind, std::function<bool(const fs::path&)> recognises,
                     std::function<Json(const fs::path&, const Overrides&)> describe) {
  inspectors().push_back({std::move(kind), std::move(recognises), std::move(describe)});
}

}  // namespace tvla
