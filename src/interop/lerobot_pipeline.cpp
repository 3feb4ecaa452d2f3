#include "interop/lerobot_pipeline.h"

#include <algorithm>

#include "core/errors.h"

namespace tvla {
namespace {

// Of all the steps that tvla reproduces.
constexpr std::string_view kKeys[] = {"rename_map",
                                      "crop_params_dict",
                                      "resize_size",
                                      "enabled",
                                      "exclude_joints",
                                      "action_names",
                                      "eps",
                                      "features",
                                      "norm_map",
                                      "normalize_observation_keys",
                                      "max_state_dim",
                                      "task_key",
                                      "include_state_in_prompt",
                                      "max_length",
                                      "padding_side",
                                      "padding",
                                      "truncation",
                                      "tokenizer_name"};

void require_known_keys(const Json& config, const std::string& step, const std::string& source) {
  for (const auto& [key, value] : config.items()) {
    if (value.is_null() || std::ranges::count(kKeys, key) > 0) continue;
    reject(
        "{}: tvla does not know the setting `{:.100}` of the step `{}`; if it has no bearing on the actions, remove it",
        source, key, step);
  }
}

}  // namespace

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
    require_known_keys(step.value("config", Json::object()), name, source_);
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
