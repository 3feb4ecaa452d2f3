#include "eval/eval_job.h"

#include <numeric>

#include "core/errors.h"
#include "core/log.h"
#include "eval/closed_loop.h"
#include "eval/offline.h"
#include "report/report.h"
#include "runtime/engine.h"
#include "train/job/setup.h"
#include "train/metrics_log.h"

namespace tvla {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kFolder = "eval";
constexpr std::string_view kResults = "results.json";
constexpr std::string_view kReport = "report.html";

void require_room(const fs::path& folder) {
  const bool ours =
      fs::exists(folder / kResults) && read_file(folder / kResults).find("tvla_eval_version") != std::string::npos;
  if (ours || !(fs::exists(folder / kResults) || fs::exists(folder / kReport))) return;
  reject("{} holds results that `tvla eval` did not write; move them, or give the job another `output`",
         folder.string());
}

void require_writable(const fs::path& file) { const AtomicFile never_committed(file); }

PolicyOptions read_policy_options(const Config& eval) {
  return {eval.get<std::string>("device", at::hasCUDA() ? "cuda" : "cpu"),
          eval.choice("precision", kPrecisions, Precision::automatic), eval.within<int>("threads", 0, 0, 1024),
          eval.get("settings", std::vector<std::string>())};
}

/// On the episodes that the job's own run held out, if there are any; otherwise on all.
OfflineResult score_recordings(const Job& job, std::span<const DatasetSettings> datasets, const Engine& engine,
                               bool trained_here, const OfflineSettings& settings) {
  const Corpus corpus(datasets, engine.info.uses_state);
  corpus.require_fit(engine.spec, engine.tokenizer);
  const Split split = trained_here ? Split::load(run_folder(job), corpus) : Split();
  EpisodeSet episodes = split.held_out;
  if (episodes.empty()) {
    episodes.resize(corpus.episodes.size());
    std::iota(episodes.begin(), episodes.end(), 0);
  }

  std::optional<FlowLabels> labels;
  if (!engine.spec.history->needs().flow.intervals.empty()) {
    if (fs::exists(job.labels_folder())) {
      labels.emplace(job, corpus, engine.spec);
    } else {
      logger().warn("the flow is not scored, because {} has no labels; run `tvla label`", job.output.string());
    }
  }
  OfflineResult result = score_offline(engine, corpus, episodes, labels ? &*labels : nullptr, settings);
  result.held_out = !split.held_out.empty();
  return result;
}

/// A job's `eval` section, with the datasets that it scores against.
struct EvalSettings {
  explicit EvalSettings(const Job& job) {
    const Config eval = job.config.section("eval");
    bundle = fs::weakly_canonical(eval.get("bundle", bundle_folder(job)));
    policy = read_policy_options(eval);
    offline = {eval.within<int>("samples", offline.samples, 0, 1 << 30),
               eval.within<int>("batch", offline.batch, 1, 4096), job.seed};
    closed_loop = ClosedLoopSettings::read(eval, job.seed);
    if (offline.samples == 0 && !closed_loop) {
      eval.reject("samples", "is 0 and there is no `eval.environment`: nothing to score");
    }
    if (offline.samples > 0 && (job.config.has("dataset") || !closed_loop)) datasets = read_datasets(job.config);
    job.reject_unread();
  }

  fs::path bundle;
  PolicyOptions policy;
  OfflineSettings offline;
  std::optional<ClosedLoopSettings> closed_loop;
  std::vector<DatasetSettings> datasets;  // none if there are no offline scores
};

}  // namespace

fs::path evaluation_report(const Job& job) { return job.output / kFolder / kReport; }

void check_evaluation(const Job& job) { const EvalSettings checked(job); }

Evaluation evaluate(const Job& job) {
  const EvalSettings settings(job);
  const fs::path folder = job.output / kFolder;
  require_room(folder);
  const bool trained_here = settings.bundle == fs::weakly_canonical(bundle_folder(job));
  if (trained_here && !fs::exists(settings.bundle)) {
    reject("there is no bundle at {}; run `tvla train` on this job first, or name another with `eval.bundle`",
           settings.bundle.string());
  }
  const Policy policy(settings.bundle, settings.policy);
  // Both of these can fail, and should do so before the long part.
  if (settings.closed_loop) require_fit(policy.info(), *settings.closed_loop);
  require_writable(folder / kResults);

  Evaluation evaluation{.bundle = settings.bundle,
                        .history = policy.info().history,
                        .device = settings.policy.device,
                        .precision = std::string(name_of(policy.precision(), kPrecisions)),
                        .settings = settings.policy.settings};
  if (trained_here) evaluation.training = read_curve(run_folder(job));
  if (!settings.datasets.empty()) {
    evaluation.offline = score_recordings(job, settings.datasets, *policy.engine(), trained_here, settings.offline);
  }
  if (settings.closed_loop) evaluation.closed_loop = run_closed_loop(policy, *settings.closed_loop);

  Json results = {{"tvla_eval_version", kFormatVersion}};
  results.update(to_json(evaluation));
  write_file(folder / kResults, results.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  write_file(evaluation_report(job), html_report(job.output.filename().string(), {&evaluation, 1}));
  return evaluation;
}

}  // namespace tvla
