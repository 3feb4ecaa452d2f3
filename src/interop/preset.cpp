#include "interop/preset.h"

#include "core/errors.h"
#include "core/naming.h"
#include "interop/statistics.h"

namespace tvla {
namespace {

constexpr std::string_view kStatisticsFile = "norm_stats.json";

fs::path find_statistics(const fs::path& checkpoint, const std::string& asset) {
  const fs::path assets = checkpoint / "assets";
  fs::path file = assets / asset / kStatisticsFile;
  if (fs::exists(file)) return file;
  std::vector<std::string> others;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(assets, absent)) {
    if (entry.path().filename() == kStatisticsFile) others.push_back(entry.path().string());
  }
  std::ranges::sort(others);
  reject("the preset's statistics, {}, are missing; give those that the policy was trained with by --statistics{}{}",
         file.string(), others.empty() ? "" : ". The checkpoint has ", fmt::join(others, ", "));
}

constexpr Named<Normalization> kStatistics[] = {{"quantile", Normalization::quantile},
                                                {"mean_std", Normalization::mean_std}};

// norm_stats.json holds both kinds, and no checkpoint says which was used. openpi's pi0.5 always takes the quantiles;
// StreamPI, the source of checkpoints with history and of those for CALVIN, takes either.
Normalization choose_statistic(const Config& preset, const PolicySpec& spec, const ImportOptions& options,
                               const fs::path& file) {
  const bool is_users = fs::path(options.preset).has_extension();
  const bool has_history = spec.with(options.overrides).history->needs().reach > 0;
  const bool is_calvin = lower_case(file.parent_path().filename().string()).find("calvin") != std::string::npos;
  if (!preset.has("statistic") && (is_calvin || (is_users && has_history))) {
    preset.reject("statistic",
                  "must be set for this checkpoint, which may be StreamPI's: `quantile` if it was trained with "
                  "`use_quantile_norm`, and otherwise `mean_std`. The preset pi05_calvin has it");
  }
  return preset.choice("statistic", kStatistics, Normalization::quantile);
}

void fill(Normalizer& normalizer, const Statistics& statistics, Normalization statistic) {
  if (normalizer.method != Normalization::missing) return;
  const std::size_t width = normalizer.low.size();
  normalizer = statistic == Normalization::mean_std
                   ? statistics.standardized(width, kOpenpiEpsilon)
                   : statistics.between("q01", "q99", width, kOpenpiEpsilon, kOpenpiEpsilon);
  statistics.require_only_padding_after(width);
}

}  // namespace

PolicySpec read_preset(const fs::path& checkpoint, const ModelConfig& sizes, const ImportOptions& options) {
  const bool is_file = fs::path(options.preset).has_extension();
  const Config preset = is_file ? Config::load(options.preset) : Config::built_in("presets/" + options.preset);
  const auto asset = preset.find<std::string>("assets");
  preset.skip("statistic");
  PolicySpec spec = PolicySpec::read(preset);
  const bool bf16_rotary = spec.model.language.bf16_rotary || sizes.language.bf16_rotary;
  spec.model = {sizes.vision, sizes.language, sizes.expert, sizes.action_width, spec.model.horizon, spec.model.steps};
  spec.model.language.bf16_rotary = bf16_rotary;

  // openpi's PyTorch checkpoints record the horizon, and nothing else of a preset.
  if (const fs::path config = checkpoint / "config.json"; fs::exists(config)) {
    spec.model.horizon = read_json(config).value("action_horizon", spec.model.horizon);
    spec.replan = std::min(spec.replan, spec.model.horizon);
  }
  if (!asset) {
    if (options.statistics.empty()) return spec;
    reject("the preset {} names no `assets`, so it has no use for --statistics; write a preset for the robot",
           options.preset);
  }
  const fs::path file = options.statistics.empty() ? find_statistics(checkpoint, *asset) : options.statistics;
  const Normalization statistic = choose_statistic(preset, spec, options, file);
  fill(spec.space.state_normalizer, Statistics::from_json(file, Statistics::Of::state), statistic);
  fill(spec.space.action_normalizer, Statistics::from_json(file, Statistics::Of::actions), statistic);
  return spec;
}

}  // namespace tvla
