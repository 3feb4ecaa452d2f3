#include "core/job.h"

#include <limits>

namespace tvla {
namespace {

constexpr std::string_view kSections[] = {"dataset", "robot",   "camera", "label", "calibrate",
                                          "model",   "history", "policy", "train", "eval"};

}  // namespace

Job Job::load(const fs::path& file, const Overrides& overrides) {
  const Config config = Config::load(file, overrides);
  return {
      config, config.get("output", fs::absolute(fs::path("runs") / file.stem())),
      static_cast<std::uint64_t>(config.within<std::int64_t>("seed", 0, 0, std::numeric_limits<std::int64_t>::max()))};
}

void Job::reject_unread() const {
  for (const std::string_view section : kSections) config.skip(section);
  config.reject_unread();
}

}  // namespace tvla
