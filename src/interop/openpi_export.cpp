#include "core/errors.h"
#include "interop/export_settings.h"
#include "interop/preset.h"

namespace tvla {
namespace {

constexpr std::string_view kSlots[] = {"base_0_rgb", "left_wrist_0_rgb", "right_wrist_0_rgb"};
constexpr std::string_view kAsset = "tvla";

/// pi0.5 reads the quantiles, which can stand for any normaliser. The mean and deviation give the same map.
Json statistics_of(const Normalizer& normalizer) {
  Json lists = {{"mean", Json::array()}, {"std", Json::array()}, {"q01", normalizer.low}, {"q99", Json::array()}};
  for (std::size_t i = 0; i < normalizer.low.size(); ++i) {
    const double range = normalizer.range[i];
    lists["mean"].push_back(normalizer.low[i] + range / 2);
    lists["std"].push_back(std::max(0.0, range / 2 - kOpenpiEpsilon));
    lists["q99"].push_back(normalizer.low[i] + std::max(0.0, range - kOpenpiEpsilon));
  }
  return lists;
}

}  // namespace

Obstacles openpi_obstacles(const PolicySpec& spec) {
  Obstacles obstacles;
  if (spec.cameras.size() > std::size(kSlots)) obstacles.emplace_back("`cameras` lists more than its three");
  if (spec.images.resize != Resize::antialiased) {
    obstacles.push_back(
        fmt::format("`images.resize` is bilinear, and openpi's antialiases; if frames will arrive {} px on "
                    "their long side, --set images.resize=antialiased",
                    spec.model.vision.image_size));
  }
  return obstacles;
}

Json write_openpi_settings(const fs::path& folder, const PolicySpec& spec) {
  const Json config = {{"action_dim", spec.model.action_width},
                       {"action_horizon", spec.model.horizon},
                       {"paligemma_variant", "gemma_2b"},
                       {"action_expert_variant", "gemma_300m"},
                       {"precision", torch_precision(spec)}};
  write_file(folder / "config.json", config.dump(2));
  const Json statistics = {{"state", statistics_of(spec.space.state_normalizer)},
                           {"actions", statistics_of(spec.space.action_normalizer)}};
  write_file(folder / "assets" / kAsset / "norm_stats.json", Json{{"norm_stats", statistics}}.dump(2));

  Json preset = spec.to_json();
  preset["assets"] = kAsset;
  preset["statistic"] = "quantile";
  for (const char* const key : {"state", "actions"}) preset[key]["normalization"] = {{"method", "missing"}};
  write_file(folder / "tvla_preset.yaml", to_yaml(preset));

  Json cameras = Json::object();
  for (std::size_t i = 0; i < spec.cameras.size(); ++i) cameras[spec.cameras[i].name] = kSlots[i];
  Json delta_mask = Json::array();
  for (const std::optional<int>& anchor : spec.space.relative_to) delta_mask.push_back(anchor.has_value());
  return {{"cameras", cameras},
          {"asset_id", kAsset},
          {"action_horizon", spec.model.horizon},
          {"max_token_len", spec.prompt.max_tokens},
          {"discrete_state_input", spec.prompt.state},
          {"delta_mask", delta_mask},
          {"adapt_to_pi", spec.space.adapter == Adapter::aloha},
          {"num_steps", spec.model.steps}};
}

}  // namespace tvla
