#include "train/job/setup.h"

#include "core/errors.h"
#include "model/model.h"
#include "train/checkpoints.h"
#include "train/cores.h"
#include "train/job/policy_design.h"
#include "train/vocabulary.h"

namespace tvla {
namespace {

constexpr int kMostSteps = 1'000'000'000;

// The keys of `train` that say where, how fast or how long to train, and so may change when a run resumes.
constexpr const char* kFreeKeys[] = {"init",      "tokenizer", "device", "precision", "threads",    "micro_batch",
                                     "recompute", "fused",     "shard",  "steps",     "seconds",    "workers",
                                     "cache_mb",  "log_every", "keep",   "restart",   "save_every", "validate_every"};

std::optional<Bundle> open_base(const Job& job, const RunSettings& settings) {
  if (!settings.init) return std::nullopt;
  if (*settings.init == fs::weakly_canonical(bundle_folder(job))) {
    job.config.section("train").reject("init",
                                       "is the bundle that this job would overwrite; give the job another `output`");
  }
  return Bundle::open(*settings.init);
}

std::optional<fs::path> checkpoint_to_resume(const Job& job, const RunSettings& settings) {
  const std::vector<fs::path> all = list_checkpoints(run_folder(job));
  return settings.restart || all.empty() ? std::nullopt : std::optional(all.back());
}

// A run keeps the order that it began with.
bool pairs_by_default(const Job& job, const Setup& setup) {
  if (const auto path = checkpoint_to_resume(job, setup.settings)) {
    return Checkpoint(*path).identity().contains(Json::json_pointer("/train/pairs"));
  }
  return fits_in_bytes(setup.spec.images) && std::ranges::any_of(setup.corpus.recordings, [](const Recording& each) {
           return std::ranges::any_of(each.cameras(), &RecordedCamera::is_video);
         });
}

// A learned vocabulary is made once, since SentencePiece does not promise the same one twice.
Tokenizer choose_tokenizer(const Job& job, const Setup& setup, const Ranks& ranks) {
  if (setup.base) return setup.base->tokenizer;
  if (const auto& file = setup.settings.tokenizer) return {read_file(*file), file->string()};
  std::string model;
  if (ranks.leads()) {
    model = checkpoint_to_resume(job, setup.settings) ? read_file(run_tokenizer(job))
                                                      : learn_vocabulary(setup.corpus.instructions());
  }
  return {ranks.share(model), run_tokenizer(job).string()};
}

/// Only what a history method adds may be missing from the starting bundle.
std::vector<std::string> fresh_parameters(const PolicySpec& spec, const Bundle& base) {
  std::vector<std::string> fresh;
  std::set<std::string> used;
  for (const ParameterInfo& parameter : list_parameters(spec.model, spec.history->needs())) {
    used.insert(parameter.name);
    if (!base.weights.contains(parameter.name) && is_in_part(parameter.name, "history")) {
      fresh.push_back(parameter.name);
    } else if (const Shape& stored = base.weights.at(parameter.name).shape; stored != parameter.shape) {
      reject("{}: `{}` has the shape {}, but `model` and `history` call for {}; leave the sizes to `train.init`",
             base.weights.source(), parameter.name, stored, parameter.shape);
    }
  }
  for (const auto& [name, array] : base.weights.arrays()) {
    if (used.contains(name) || is_in_part(name, "history")) continue;
    reject("{}: `model` has no use for `{}`; leave the sizes to `train.init`", base.weights.source(), name);
  }
  if (spec.model.vision != base.spec.model.vision || spec.model.language != base.spec.model.language) {
    reject("`model` has other heads or image sizes than {}; leave the sizes to `train.init`", base.weights.source());
  }
  return fresh;
}

Json describe_cameras(const Recording& recording) {
  Json cameras = Json::object();
  for (const CameraSettings& camera : recording.settings().cameras) {
    cameras[camera.name] = {{"column", camera.column},
                            {"flip", name_of(*camera.flip, kFlips)},
                            {"order", name_of(*camera.order, kChannelOrders)}};
  }
  return cameras;
}

std::uint64_t digest(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

RunSettings::RunSettings(const Config& train)
    : init(train.find<fs::path>("init")),
      tokenizer(train.find<fs::path>("tokenizer")),
      step(StepSettings::read(train)),
      schedule(Schedule::read(train, init.has_value())),
      batches{.augmentation = Augmentation::read(train),
              .draws = step.draws,
              .count_past_end = train.section("loss").get("past_end", false),
              .count_padding = train.section("loss").get("padding", true)},
      pairs(train.find<bool>("pairs")),
      // On the CPU the step itself keeps every core busy.
      workers(train.within<int>("workers",
                                step.device.is_cpu() ? available_cores() / 4 : std::min(8, available_cores()), 0, 256)),
      cache_bytes(1e6 * train.within<int>("cache_mb", 2000, 0, 1 << 24)),
      log_every(train.within<int>("log_every", 20, 1, kMostSteps)),
      validate_every(train.within<int>("validate_every", 500, 1, kMostSteps)),
      save_every(train.within<int>("save_every", 1000, 1, kMostSteps)),
      keep(train.within<int>("keep", 1, 1, kMostSteps)),
      restart(train.get("restart", false)) {
  if (init && tokenizer) train.reject("tokenizer", "cannot replace that of `train.init`; remove one of the two");
}

Setup::Setup(const Job& job, RunSettings run_settings, const Ranks& ranks)
    : settings(std::move(run_settings)),
      seed(job.seed),
      base(open_base(job, settings)),
      corpus(read_datasets(job.config), will_use_state(job, base ? &base->spec : nullptr)),
      split(Split::read(job.config.section("train"), corpus)),
      tokenizer(choose_tokenizer(job, *this, ranks)),
      spec(design_policy(job, corpus, split.training, base ? &base->spec : nullptr, tokenizer)) {
  if (settings.pairs ? *settings.pairs : pairs_by_default(job, *this)) pairing = {settings.step.batch};
  if (base) fresh = fresh_parameters(spec, *base);
}

void Setup::open_labels(const Job& job) {
  if (!spec.history->needs().flow.intervals.empty()) labels.emplace(job, corpus, spec);
}

Json Setup::identity(const Job& job) const {
  Json json = spec.to_json();
  json.erase("origin");
  json["seed"] = seed;
  json["train"] = job.config.section("train").resolved();
  for (const char* const key : kFreeKeys) json["train"].erase(key);
  json["train"].erase("pairs");
  if (pairing) json["train"]["pairs"] = true;  // checkpoints from before this key have none
  json["train"]["rate"].erase("warmup");       // its default follows `steps`
  json["train"]["tokenizer"] = digest(std::as_bytes(std::span(tokenizer.model())));
  if (base) {
    std::uint64_t weights = 0;
    for (const auto& [name, array] : base->weights.arrays()) {
      weights = mix_seed({weights, digest(array.bytes.first(std::min<std::size_t>(array.bytes.size(), 4096)))});
    }
    json["train"]["init"] = weights;
  }
  for (const Recording& recording : corpus.recordings) {
    json["dataset"].push_back({{"frames", recording.frame_count()}, {"weight", recording.settings().weight}});
    json["dataset.instruction"].push_back(recording.settings().instruction.value_or(""));
    json["dataset.cameras"].push_back(describe_cameras(recording));
  }
  return json;
}

SampleShape Setup::sample_shape() const {
  SampleShape shape{static_cast<int>(spec.cameras.size()), 0};
  const std::vector<double> state(spec.space.state.size());
  for (const std::string& instruction : corpus.instructions()) {
    shape.prompt_tokens = std::max<int>(shape.prompt_tokens, tokenizer.prompt(instruction, state, spec.prompt).size());
  }
  return shape;
}

Tensor Setup::starting_value(const ParameterInfo& parameter) const {
  if (!base || !base->weights.contains(parameter.name)) return tvla::starting_value(parameter, seed);
  base->weights.release();  // the pages of the parameters before this one
  return mapped_tensor(base->weights, parameter.name);
}

}  // namespace tvla
