#include "train/train_job.h"

#include "core/errors.h"
#include "core/log.h"
#include "core/progress.h"
#include "train/checkpoints.h"
#include "train/cores.h"
#include "train/job/data_checks.h"
#include "train/job/loader.h"
#include "train/job/run_folder.h"
#include "train/memory_estimate.h"
#include "train/metrics_log.h"
#include "train/trainer.h"

namespace tvla {
namespace {

constexpr int kMostSkippedInARow = 10;
constexpr int kHeldOutSamples = 128;

MemoryEstimate estimate_memory(const Setup& setup, int ranks) {
  return {setup.spec.model, *setup.spec.history, setup.sample_shape(), setup.settings.step, ranks};
}

void warn_of_doubts(const Setup& setup, const MemoryEstimate& memory) {
  if (!setup.base && memory.trainable < memory.parameters) {
    logger().warn("there is no `train.init`, so what `train.freeze` and `train.lora` leave frozen stays random");
  }
  report_crossed_cameras(setup.corpus);
  report_idle_starts(setup.corpus, setup.spec.model.horizon);
}

void announce(const Setup& setup, const MemoryEstimate& memory) {
  logger().info("training {} of {} parameters with history `{}`, on {} episodes ({} held out), in {} on {}",
                memory.trainable, memory.parameters, setup.spec.history->kind(), setup.split.training.size(),
                setup.split.held_out.size(), setup.settings.step.compute_type == at::kFloat ? "fp32" : "bf16",
                setup.settings.step.device.str());
  if (!setup.fresh.empty()) logger().info("these parameters start fresh: {}", fmt::join(setup.fresh, ", "));
  warn_of_doubts(setup, memory);
}

/// A run from where its last checkpoint left it.
class Run {
 public:
  Run(const Job& job, const Setup& setup, const Ranks& ranks, const RunFolder* folder)
      : job_(job),
        setup_(setup),
        settings_(setup.settings),
        ranks_(ranks),
        identity_(setup.identity(job)),
        checkpoint_(find_checkpoint()),
        position_(checkpoint_ ? checkpoint_->position() : RunPosition()),
        loader_(setup, ranks, position_.step),
        trainer_(
            setup.spec.model, setup.spec.history->needs(), settings_.step,
            [&setup](const ParameterInfo& parameter) { return setup.starting_value(parameter); }, setup.seed, ranks),
        saved_step_(position_.step) {
    if (checkpoint_) std::exchange(checkpoint_, std::nullopt)->restore(trainer_.optimizer());
    if (folder == nullptr) return;
    if (position_.step > 0) logger().info("resuming from step {}", position_.step);
    folder->describe(job, setup);
    metrics_.emplace(run_folder(job), position_.step);
  }

  TrainingResult carry_on(const std::atomic<bool>& stop) {
    const RunPosition first = position_;
    const bool stopped = take_steps(stop);
    if (position_.step > saved_step_) save();
    if (!stopped) export_bundle();
    ranks_.sum(at::zeros(1));  // no rank leaves before the first has written everything
    const double samples = static_cast<double>(position_.step - first.step) * settings_.step.batch;
    return {!stopped && ranks_.leads() ? bundle_folder(job_) : fs::path(),
            position_.step,
            position_.seconds,
            samples > 0 ? samples / (position_.seconds - first.seconds) : 0,
            stopped,
            metrics_ ? metrics_->curve() : std::vector<TrainingPoint>()};
  }

 private:
  std::optional<Checkpoint> find_checkpoint() const {
    const auto all = ranks_.leads() ? list_checkpoints(run_folder(job_)) : std::vector<fs::path>();
    const std::string name = ranks_.share(all.empty() ? "" : all.back().filename().string());
    if (name.empty()) return std::nullopt;
    return Checkpoint(run_folder(job_) / name, identity_);
  }

  /// Returns whether it was stopped before the end.
  bool take_steps(const std::atomic<bool>& stop) {
    const Schedule& schedule = settings_.schedule;
    if (schedule.finished(position_.step, position_.seconds)) {
      logger().warn("the run has already finished; raise `train.steps` or `train.seconds`, or set `train.restart`");
      return false;
    }
    const RunPosition first = position_;
    const auto start = std::chrono::steady_clock::now();
    const auto work_left = [&] {
      return schedule.seconds ? std::max<std::int64_t>(0, std::ceil(*schedule.seconds - position_.seconds))
                              : schedule.steps - position_.step;
    };
    std::optional<Progress> progress;
    if (ranks_.leads()) progress.emplace("Training " + setup_.spec.history->kind(), work_left());

    for (bool finished = false; !finished;) {
      const std::int64_t left = work_left();
      const double rate = schedule.rate(position_.step, position_.seconds);
      count(trainer_.step(loader_.next(), rate));
      // All ranks go by the first one's clock, and stop together.
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      const Tensor agreed = ranks_.sum(at::tensor({ranks_.leads() ? elapsed.count() : 0.0, stop ? 1.0 : 0.0}));
      position_ = {position_.step + 1, first.seconds + agreed[0].item<double>()};
      finished = schedule.finished(position_.step, position_.seconds);

      const bool validates =
          !setup_.split.held_out.empty() && (finished || position_.step % settings_.validate_every == 0);
      if (validates || finished || position_.step == 1 || position_.step % settings_.log_every == 0)
        log(rate, validates);
      if (progress) progress->advance(left - work_left(), note_);
      if (!finished && agreed[1].item<double>() > 0) return true;
      if (!finished && position_.step % settings_.save_every == 0) {
        save();
        export_bundle();
      }
    }
    return false;
  }

  void count(const StepResult& step) {
    if (step.finite()) {
      skipped_in_a_row_ = 0;
      recent_.push_back(step);
      return;
    }
    logger().warn("step {} was skipped: its loss or gradient is not finite", position_.step + 1);
    if (++skipped_in_a_row_ == kMostSkippedInARow) {
      fail("the loss or its gradient was not finite in {} steps in a row; lower `train.rate.peak`", kMostSkippedInARow);
    }
  }

  void log(double rate, bool validates) {
    if (recent_.empty()) return;
    const auto mean = [&](double StepResult::* value) {
      double sum = 0;
      for (const StepResult& step : recent_) sum += step.*value;
      return sum / recent_.size();
    };
    TrainingPoint point{position_.step,
                        position_.seconds,
                        mean(&StepResult::action_loss),
                        std::nullopt,
                        mean(&StepResult::gradient_norm),
                        rate};
    if (!setup_.spec.history->needs().flow.intervals.empty()) point.flow_loss = mean(&StepResult::flow_loss);
    if (validates) point.held_out_loss = held_out_loss();
    recent_.clear();
    note_ = fmt::format("loss {:.4f}", point.action_loss);
    if (metrics_) metrics_->add(point);
  }

  double held_out_loss() const {
    const int rounds = (kHeldOutSamples - 1) / settings_.step.batch + 1;
    double sum = 0;
    for (int round = 0; round < rounds; ++round) sum += trainer_.measure(loader_.held_out(round));
    return sum / rounds;
  }

  void save() {
    save_checkpoint(run_folder(job_), trainer_.optimizer(), ranks_, position_, identity_, settings_.keep);
    saved_step_ = position_.step;
  }

  void export_bundle() {
    if (skipped_in_a_row_ == position_.step) fail("no step had a finite loss and gradient, so nothing was learned");
    const Tensor flat = trainer_.optimizer().gather_result();
    if (!ranks_.leads()) return;
    const double ema = settings_.step.optimizer.ema;
    PolicySpec spec = setup_.spec;
    spec.origin = fmt::format(
        "tvla train, {} steps from {}; {}", position_.step,
        settings_.init ? settings_.init->filename().string() : "random weights",
        ema > 0 ? fmt::format("an average of the weights (EMA {})", ema) : "the last weights, not an average");
    write_bundle(bundle_folder(job_), spec, setup_.tokenizer,
                 [&](const ParameterInfo& parameter) { return trainer_.weights().exported(parameter, flat); });
  }

  const Job& job_;
  const Setup& setup_;
  const RunSettings& settings_;
  const Ranks& ranks_;
  Json identity_;
  std::optional<Checkpoint> checkpoint_;
  RunPosition position_;
  Loader loader_;
  Trainer trainer_;
  std::int64_t saved_step_;
  std::optional<MetricsLog> metrics_;
  std::vector<StepResult> recent_;  // since the last line of metrics
  int skipped_in_a_row_ = 0;
  std::string note_;
};

}  // namespace

TrainingResult train(const Job& job, const std::atomic<bool>& stop) {
  const RunSettings settings(job.config.section("train"));
  const CoreShare cores(settings.step.threads);
  const at::OptionalDeviceGuard current(settings.step.device);
  const Ranks ranks(Launch::from_environment(), settings.step.device);
  Setup setup(job, settings, ranks);
  setup.open_labels(job);
  const MemoryEstimate memory = estimate_memory(setup, ranks.size());
  memory.require_room(settings.step.device);

  std::optional<RunFolder> folder;
  if (ranks.leads()) {
    folder.emplace(job, settings.restart);
    announce(setup, memory);
  }
  try {
    return Run(job, setup, ranks, folder ? &*folder : nullptr).carry_on(stop);
  } catch (const c10::OutOfMemoryError&) {
    fail(
        "{} ran out of memory; lower `train.micro_batch`, or set `train.recompute` or `train.lora`, and see what "
        "that needs with --dry-run",
        settings.step.device.str());
  }
}

Json plan_training(const Job& job) {
  const Setup setup(job, RunSettings(job.config.section("train")), Ranks());
  const MemoryEstimate memory = estimate_memory(setup, Launch::from_environment().size);
  warn_of_doubts(setup, memory);
  Json plan = {{"history", setup.spec.history->kind()},
               {"cameras", setup.spec.camera_names()},
               {"training_episodes", setup.split.training.size()},
               {"held_out_episodes", setup.split.held_out.size()},
               {"micro_batch", setup.settings.step.micro_batch},
               {"fresh_parameters", setup.fresh}};
  plan.update(memory.to_json());
  return plan;
}

Json to_json(const TrainingResult& result) {
  Json json = {{"steps", result.steps},
               {"seconds", result.seconds},
               {"samples_per_s", result.samples_per_s},
               {"stopped", result.stopped}};
  if (!result.bundle.empty()) json["bundle"] = result.bundle.string();
  if (result.curve.empty()) return json;
  json["first"] = to_json(result.curve.front());
  json["last"] = to_json(result.curve.back());
  return json;
}

}  // namespace tvla
