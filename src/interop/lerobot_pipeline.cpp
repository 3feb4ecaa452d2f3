#include "interop/lerobot_pipeline.h"

#include <algorithm>

#include "core/errors.h"

namespace tvla {

Pipeline::Pipeline(const fs::path& file, std::span<const std::string_view> known) : source_(file.string()) {
  const Json document = read_json(file);
  auto next = known.begin();
  for (const Json& step : document.at("steps")) {
    std::string name = step.value("registry_name", step.value("class", "unnamed"));
    if (name == "delta_actions_processor") name = kRelativeStep;  // as LeRobot 0.5.1 called it
    if (name == kDeviceStep || name == kBatchStep) continue;      // they change no value
    next = std::find(next, known.end(), name);
    if (next == known.end()) {
      reject("{} has the step `{}`, which tvla does not reproduce at that place; it knows {}, in this order", source_,
             name, fmt::join(known, ", "));
    }
    ++next;
    steps_[name] = step;
  }
}

const Json& Pipeline::step(std::string_view name) const {
  if (!steps_.contains(name)) reject("{} lacks the step `{}`, which every pi0.5 policy has", source_, name);
  return steps_.at(name);
}

Json Pipeline::setting(std::string_view step, const std::string& key, const Json& fallback) const {
  const Json value = steps_.value(step, Json::object()).value("config", Json::object()).value(key, Json());
  return value.is_null() ? fallback : value;
}

}  // namespace tvla
