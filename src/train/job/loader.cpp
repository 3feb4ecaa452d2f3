#include "train/job/loader.h"

#include "core/errors.h"
#include "train/train_job.h"

namespace tvla {

Loader::Loader(const Setup& setup, const Ranks& ranks, std::int64_t first_step)
    : setup_(setup),
      share_(setup.settings.step.batch / ranks.size()),
      first_(ranks.rank() * share_),
      passes_((share_ - 1) / setup.settings.step.micro_batch + 1),
      frames_(setup.corpus, setup.spec, setup.settings.cache_bytes,
              setup.pairing ? (setup.pairing->distance() + 2) * share_ : 0),
      maker_{setup.corpus,          setup.spec, setup.tokenizer, frames_, setup.labels ? &*setup.labels : nullptr,
             setup.settings.batches},
      samples_(setup.corpus, setup.split.training, *setup.spec.history, setup.seed, setup.pairing),
      step_(first_step) {
  start_prefetching();
}

std::vector<Batch> Loader::next() {
  std::vector<Batch> batches;
  while (std::ssize(batches) < passes_) {
    try {
      batches.push_back(prefetcher_->next());
    } catch (const DamagedEpisode& damage) {
      leave_out(damage);
      batches.clear();
    }
  }
  ++step_;
  return batches;
}

std::vector<Batch> Loader::held_out(int round) {
  const SampleStream stream(setup_.corpus, setup_.split.held_out, *setup_.spec.history, 0);
  BatchMaker plain = maker_;
  plain.labels = nullptr;
  plain.settings.augmentation = {};
  std::vector<Batch> batches;
  while (std::ssize(batches) < passes_ && has_whole_episode(setup_.split.held_out)) {
    try {
      batches.push_back(make(round * passes_ + std::ssize(batches), plain, stream));
    } catch (const DamagedEpisode& damage) {
      leave_out(damage);
      batches.clear();
    }
  }
  return batches;
}

void Loader::start_prefetching() {
  const int workers = setup_.settings.workers;
  prefetcher_.emplace([this](std::int64_t index) { return make(index, maker_, samples_); }, step_ * passes_, workers,
                      2 * std::max(workers, passes_));
}

void Loader::leave_out(const DamagedEpisode& damage) {
  damage.report(setup_.corpus);
  prefetcher_.reset();
  damaged_.insert(damage.episode);
  if (!has_whole_episode(setup_.split.training)) reject("every training episode is damaged; restore the files");
  start_prefetching();
}

bool Loader::has_whole_episode(const EpisodeSet& episodes) const {
  return std::ranges::any_of(episodes, [&](int episode) { return !damaged_.contains(episode); });
}

Sample Loader::draw(const SampleStream& stream, std::int64_t n) const {
  constexpr std::uint64_t kDraws = std::uint64_t{1} << 32;
  Sample sample = stream.for_training(n);
  while (damaged_.contains(sample.episode)) {
    sample = stream.for_training(static_cast<std::int64_t>(mix_seed({sample.seed}) % kDraws));
    sample.twin.reset();  // which nothing will ask for
  }
  return sample;
}

Batch Loader::make(std::int64_t micro_batch, const BatchMaker& maker, const SampleStream& stream) const {
  const StepSettings& step = setup_.settings.step;
  const int done = static_cast<int>(micro_batch % passes_) * step.micro_batch;
  std::int64_t n = micro_batch / passes_ * step.batch + first_ + done;
  std::vector<Sample> samples(std::min(step.micro_batch, share_ - done));
  for (Sample& each : samples) each = draw(stream, n++);
  return maker(samples);
}

Json bench_load(const Job& job, double seconds) {
  const RunSettings settings(job.config.section("train"));
  const Ranks alone;
  Setup setup(job, settings, alone);
  setup.open_labels(job);
  Loader loader(setup, alone, 0);
  // In a run's first steps no twin has been decoded yet.
  for (int step = 0; setup.pairing && step < setup.pairing->distance(); ++step) loader.next();
  const auto start = std::chrono::steady_clock::now();
  std::int64_t samples = 0;
  std::int64_t images = 0;
  double elapsed = 0;
  while (elapsed < seconds) {
    for (const Batch& batch : loader.next()) images += batch.images.size(0);
    samples += settings.step.batch;
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return {{"samples_per_s", samples / elapsed}, {"images_per_s", images / elapsed},   {"samples", samples},
          {"workers", settings.workers},        {"pairs", setup.pairing.has_value()}, {"cached", loader.cached()}};
}

}  // namespace tvla
