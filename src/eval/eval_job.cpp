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
constexpr std::string_view kResults = "results.json";
constexpr std::string_view kReport = "report.html";

void require_room(const fs::path& folder) {
  const bool ours =
      fs::exists(folder / kResults) && read_file(folder / kResults).find("tvla_eval_version") != std::string::npos;
  if (ours || !(fs::exists(folder / kResults) || fs::exists(folder / kReport))) return;
  reject("{} holds results that `tvla eval` did not write; move them, or give the job another `output`",
         folder.string());
}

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

}  // namespace

Evaluation evaluate(const Job& job) {
  const Config eval = job.config.section("eval");
  Evaluation evaluation{.bundle = fs::weakly_canonical(eval.get("bundle", bundle_folder(job)))};
  const PolicyOptions options = read_policy_options(eval);
  const OfflineSettings offline{eval.within<int>("samples", OfflineSettings().samples, 0, 1 << 30),
                                eval.within<int>("batch", OfflineSettings().batch, 1, 4096), job.seed};
  const auto closed_loop = ClosedLoopSettings::read(eval, job.seed);
  const bool scores_recordings = offline.samples > 0 && (job.config.has("dataset") || !closed_loop);
  if (!scores_recordings && !closed_loop)
    eval.reject("samples", "is 0 and there is no `eval.environment`: nothing to score");
  const auto datasets = scores_recordings ? read_datasets(job.config) : std::vector<DatasetSettings>();
  job.reject_unread();
  const fs::path folder = job.output / "eval";
  require_room(folder);

  const Policy policy(evaluation.bundle, options);
  const bool trained_here = evaluation.bundle == fs::weakly_canonical(bundle_folder(job));
  evaluation.history = policy.info().history;
  if (trained_here) evaluation.training = read_curve(run_folder(job));
  if (scores_recordings) evaluation.offline = score_recordings(job, datasets, *policy.engine(), trained_here, offline);
  if (closed_loop) evaluation.closed_loop = run_closed_loop(policy, *closed_loop);

  Json results = {{"tvla_eval_version", kFormatVersion}};
  results.update(to_json(evaluation));
  write_file(folder / kResults, results.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  write_file(folder / kReport, html_report(job.output.filename().string(), {&evaluation, 1}));
  return evaluation;
}

}  // namespace tvla
