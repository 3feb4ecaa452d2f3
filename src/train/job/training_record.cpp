#include "train/job/training_record.h"

#include "bundle/bundle.h"
#include "core/errors.h"

namespace tvla {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

TrainingRecord TrainingRecord::of(const RunIdentity& run, std::int64_t steps,
                                  const std::optional<TrainingRecord>& earlier) {
  TrainingRecord record{.run = run.digest(), .steps = steps};
  if (earlier) record.trained = earlier->trained;
  for (const RunIdentity::Episode& episode : run.episodes | std::views::join | std::views::values) {
    std::set<std::uint64_t>& set = episode.held_out ? record.held_out : record.trained;
    set.insert(episode.fingerprint);
  }
  return record;
}

std::optional<TrainingRecord> TrainingRecord::read(const fs::path& bundle) try {
  const Json json = training_of_bundle(bundle);
  if (json.is_null()) return std::nullopt;
  if (json.at("format_version") > kFormatVersion) reject("{} is from a newer tvla; upgrade this one", bundle.string());
  return TrainingRecord{
      .run = json.at("run"), .steps = json.at("steps"), .trained = json.at("trained"), .held_out = json.at("held_out")};
} catch (const Json::exception& error) {
  reject("the training.json of {} is damaged ({}); restore it or remove it", bundle.string(), error.what());
}

Json TrainingRecord::to_json() const {
  return {
      {"format_version", kFormatVersion}, {"run", run}, {"steps", steps}, {"trained", trained}, {"held_out", held_out}};
}

EpisodeSet TrainingRecord::held_out_of(const Corpus& corpus) const {
  EpisodeSet episodes;
  for (int i = 0; i < std::ssize(corpus.episodes); ++i) {
    const std::uint64_t fingerprint = fingerprint_of(corpus.episodes[i]);
    if (held_out.contains(fingerprint) && !trained.contains(fingerprint)) episodes.push_back(i);
  }
  return episodes;
}

}  // namespace tvla
