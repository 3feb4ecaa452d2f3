#pragma once

#include "model/objective.h"
#include "train/augmentation.h"
#include "train/job/fitted_frames.h"
#include "train/job/flow_labels.h"

namespace tvla {

/// A window of one episode, and the seed of all that is drawn for it.
struct Sample {
  int episode = 0;
  std::vector<std::optional<int>> frames;  ///< By slot; the last is never empty.
  std::uint64_t seed = 0;

  /// The sample one frame away that is trained on some steps earlier or later, and is decoded together with this one.
  struct Twin {
    std::int64_t pair = 0;  ///< The same number in both.
    bool is_earlier = false;
    std::vector<std::optional<int>> frames;
  };
  std::optional<Twin> twin;
};

struct BatchSettings {
  Augmentation augmentation;
  int draws = 1;
  bool newest_only = false;     ///< Only the window's last moment gets actions, as when acting.
  bool count_past_end = false;  ///< The loss counts the repeats that fill a chunk after an episode's end.
  bool count_padding = true;    ///< The loss counts the zeros that fill an action to the model's width.
};

/// Turns samples into the model's tensors, through the policy's own transforms. Any thread may call it.
struct BatchMaker {
  const Corpus& corpus;
  const PolicySpec& spec;
  const Tokenizer& tokenizer;
  const FittedFrames& frames;
  const FlowLabels* labels;  ///< Without them a batch has no flow.
  BatchSettings settings;

  Batch operator()(std::span<const Sample> samples) const;
};

}  // namespace tvla
