#include "train/job/policy_design.h"

#include "core/dimensions.h"
#include "core/errors.h"
#include "train/job/data_checks.h"
#include "train/job/normalization.h"

namespace tvla {
namespace {

// No value stands for the starting bundle's own statistics.
constexpr Named<std::optional<Normalization>> kStatistics[] = {{"quantile", Normalization::quantile},
                                                               {"mean_std", Normalization::mean_std},
                                                               {"min_max", Normalization::min_max},
                                                               {"identity", Normalization::identity},
                                                               {"keep", std::nullopt}};

std::vector<CameraSpec> choose_cameras(const Config& policy, const Corpus& corpus, const PolicySpec& base) {
  std::vector<CameraSpec> cameras = corpus.cameras;
  // The model tells cameras apart by their order alone, so those that it knows by name keep theirs.
  const auto known = [&](const CameraSpec& each) {
    return std::ranges::find(base.cameras, each.name, &CameraSpec::name);
  };
  std::ranges::stable_sort(cameras, {}, known);
  const Config flips = policy.section("flip");
  for (CameraSpec& camera : cameras) {
    camera.flip =
        flips.choice(camera.name, kFlips, known(camera) != base.cameras.end() ? known(camera)->flip : Flip::none);
  }
  return cameras;
}

/// One word for each of `width` dimensions, or one for all; none if the key is absent.
std::vector<std::string> read_words(const Config& section, std::string_view key, int width) {
  auto words = section.find<std::vector<std::string>>(key).value_or(std::vector<std::string>());
  if (words.size() == 1) words.resize(width, std::string(words[0]));
  if (!words.empty() && std::ssize(words) != width) {
    section.reject(key, fmt::format("has {} entries, but the data has {} dimensions", words.size(), width));
  }
  return words;
}

std::vector<Dimension> read_dimensions(const Config& section, std::string_view what, const ColumnInfo& column) {
  std::vector<std::string> names = read_words(section, "names", column.width);
  if (names.empty()) names = column.dimensions;
  const std::vector<std::string> kinds = read_words(section, "kinds", column.width);
  const std::vector<std::string> units = read_words(section, "units", column.width);
  std::vector<Dimension> dimensions(column.width);
  for (int i = 0; i < column.width; ++i) {
    dimensions[i].name = names.empty() ? fmt::format("{}_{}", what, i) : names[i];
    if (!units.empty()) dimensions[i].unit = units[i];
    if (kinds.empty()) continue;
    const auto* const kind = std::ranges::find(kQuantities, kinds[i], &Named<Quantity>::name);
    if (kind == std::end(kQuantities)) {
      section.reject("kinds", fmt::format("has `{}`; use one of: {}", kinds[i],
                                          fmt::join(std::views::transform(kQuantities, &Named<Quantity>::name), ", ")));
    }
    dimensions[i].kind = kind->value;
  }
  return dimensions;
}

std::optional<int> index_of(std::span<const Dimension> dimensions, const std::string& name) {
  const auto found = std::ranges::find(dimensions, name, &Dimension::name);
  return found == dimensions.end() ? std::nullopt : std::optional<int>(found - dimensions.begin());
}

std::vector<bool> read_relative(const Config& section, std::span<const Dimension> actions) {
  std::vector<bool> relative(actions.size());
  if (!section.is_list("relative")) {
    const bool all = section.get("relative", false);
    for (std::size_t i = 0; i < actions.size(); ++i) {
      relative[i] = all && actions[i].kind != Quantity::gripper && actions[i].name.find("gripper") == std::string::npos;
    }
    return relative;
  }
  for (const int index : section.get<std::vector<int>>("relative")) {
    if (index < 0 || index >= std::ssize(actions)) {
      section.reject("relative",
                     fmt::format("has {}, but the action dimensions are 0 to {}", index, actions.size() - 1));
    }
    relative[index] = true;
  }
  return relative;
}

/// A relative action is measured from the state of its name, or else from the one in its place.
std::vector<std::optional<int>> read_anchors(const Config& section, const ActionSpace& space) {
  const std::vector<bool> relative = read_relative(section, space.actions);
  std::vector<std::optional<int>> anchors(relative.size());
  for (int i = 0; i < std::ssize(anchors); ++i) {
    if (!relative[i]) continue;
    const std::string& name = space.actions[i].name;
    const bool unique = std::ranges::count(space.state, name, &Dimension::name) == 1;
    anchors[i] = unique ? index_of(space.state, name) : i;
    if (*anchors[i] >= std::ssize(space.state)) {
      section.reject("relative",
                     fmt::format("includes `{}`, but the state has no dimension of that name or place", name));
    }
  }
  return anchors;
}

ActionSpace read_space(const Config& policy, const Corpus& corpus) {
  ActionSpace space{.state = read_dimensions(policy.section("state"), "state", corpus.state),
                    .actions = read_dimensions(policy.section("actions"), "action", corpus.action),
                    .adapter = policy.choice("adapter", kAdapters, Adapter::none)};
  space.relative_to = read_anchors(policy.section("actions"), space);
  space.state_normalizer = Normalizer::identity(space.state.size());
  space.action_normalizer = Normalizer::identity(space.actions.size());
  return space;
}

ModelConfig read_model(const Config& section, const Corpus& corpus, const PolicySpec* base, int vocabulary) {
  ModelConfig defaults = base != nullptr ? base->model : ModelConfig{.action_width = corpus.action.width};
  defaults.language.vocabulary = vocabulary;
  const ModelConfig model = ModelConfig::read(section, defaults);
  if (model.language.vocabulary != vocabulary) {
    section.section("language")
        .reject("vocabulary", fmt::format("must be the tokenizer's, {}; leave it out", vocabulary));
  }
  return model;
}

}  // namespace

bool will_use_state(const Job& job, const PolicySpec* base) {
  return job.config.section("policy").section("prompt").get("state", base == nullptr || base->prompt.state);
}

PolicySpec design_policy(const Job& job, const Corpus& corpus, const EpisodeSet& training, const PolicySpec* base,
                         const Tokenizer& tokenizer) {
  const Config policy = job.config.section("policy");
  PolicySpec spec = base != nullptr ? *base : PolicySpec();
  spec.model = read_model(job.config.section("model"), corpus, base, tokenizer.vocabulary());
  spec.cameras = choose_cameras(policy, corpus, spec);
  spec.fps = corpus.fps;
  const bool same_chunk = base != nullptr && base->model.horizon == spec.model.horizon;
  spec.replan =
      policy.within<int>("replan", same_chunk ? base->replan : (spec.model.horizon + 1) / 2, 1, spec.model.horizon);
  spec.images = {policy.choice("resize", kResizes, spec.images.resize)};  // padded with black, as augmentation assumes
  spec.prompt.state = will_use_state(job, base);
  spec.prompt.max_tokens = policy.section("prompt").within<int>("max_tokens", spec.prompt.max_tokens, 2, 8192);

  const bool inherits = base != nullptr && !job.config.has("history");
  spec.history = read_history(inherits ? Config::parse(to_yaml(base->history->settings()), "`train.init`'s history")
                                       : job.config.section("history"),
                              spec.camera_names());

  const auto method =
      policy.choice("normalization", kStatistics, std::optional(std::optional(Normalization::quantile)));
  if (!method && (base == nullptr || !base->space.has_statistics())) {
    policy.reject("normalization", "is `keep`, but there is no `train.init` with statistics to keep");
  }
  const double min_range = method ? policy.within<double>("min_range", 0.01, 1e-12, 1e12) : 0;
  if (method) spec.space = read_space(policy, corpus);
  job.reject_unread();

  spec = spec.with({});  // checks that the parts agree, before any arithmetic relies on it
  corpus.require_fit(spec, tokenizer);
  if (!method) require_statistics_to_fit(spec, corpus);
  require_declared_units(spec.space, corpus);
  if (method) fit_normalizers(spec.space, corpus, training, spec.model.horizon, *method, min_range);
  return spec;
}

}  // namespace tvla
