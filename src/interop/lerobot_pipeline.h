#pragma once

#include <span>
#include <string_view>

#include "core/json.h"

namespace tvla {

// The names under which LeRobot saves the steps of a pi0.5's processors, in their order.
inline constexpr std::string_view kRenameStep = "rename_observations_processor";
inline constexpr std::string_view kBatchStep = "to_batch_processor";
inline constexpr std::string_view kResizeStep = "image_crop_resize_processor";
inline constexpr std::string_view kRelativeStep = "relative_actions_processor";
inline constexpr std::string_view kNormalizeStep = "normalizer_processor";
inline constexpr std::string_view kPromptStep = "pi05_prepare_state_tokenizer_processor_step";
inline constexpr std::string_view kTokenizeStep = "tokenizer_processor";
inline constexpr std::string_view kUnnormalizeStep = "unnormalizer_processor";
inline constexpr std::string_view kAbsoluteStep = "absolute_actions_processor";
inline constexpr std::string_view kDeviceStep = "device_processor";

inline const std::string kStateFeature = "observation.state";
inline const std::string kActionFeature = "action";

/// A saved LeRobot processor: a list of steps with their settings.
class Pipeline {
 public:
  /// Rejects steps other than those `known`, in that order, since they would change what the policy sees or does.
  Pipeline(const fs::path& file, std::span<const std::string_view> known);

  const std::string& source() const { return source_; }

  /// Rejects an absent step.
  const Json& step(std::string_view name) const;
  /// `fallback` if the step or the setting is absent or null.
  Json setting(std::string_view step, const std::string& key, const Json& fallback) const;

 private:
  std::string source_;
  Json steps_ = Json::object();
};

}  // namespace tvla
