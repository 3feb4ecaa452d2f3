#include "interop/preset.h"

#include "core/errors.h"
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

void fill(Normalizer& normalizer, const Statistics& statistics) {
  if (normalizer.method != Normalization::missing) return;
  const std::size_t width = normalizer.low.size();
  normalizer = statistics.between("q01", "q99", width, kOpenpiEpsilon, kOpenpiEpsilon);
  statistics.require_only_padding_after(width);
}

}  // namespace

PolicySpec read_preset(const fs::path& checkpoint, const ModelConfig& sizes, const ImportOptions& options) {
  const bool is_file = fs::path(options.preset).has_extension();
  const Config preset = is_file ? Config::load(options.preset) : Config::built_in("presets/" + options.preset);
  const auto asset = preset.find<std::string>("assets");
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
  fill(spec.space.state_normalizer, Statistics::from_json(file, Statistics::Of::state));
  fill(spec.space.action_normalizer, Statistics::from_json(file, Statistics::Of::actions));
  return spec;
}

}  // namespace tvla
