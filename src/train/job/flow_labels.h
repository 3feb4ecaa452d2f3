#pragma once

#include "labels/label_set.h"
#include "train/job/corpus.h"

namespace tvla {

/// The flow labels of a corpus, on the patches of a policy's image.
class FlowLabels {
 public:
  /// Rejects labels that are missing, stale, or not for this policy's camera, image and intervals.
  FlowLabels(const Job& job, const Corpus& corpus, const PolicySpec& spec);

  /// `augmentation` is that of the history camera's frames.
  PatchFlow flow(const CorpusEpisode& episode, int frame, int interval, const ImageMap& augmentation) const;

 private:
  struct Dataset {
    LabelSet labels;
    ImageMap flip;  // the policy's own, within the fitted image
  };

  std::vector<Dataset> datasets_;
};

}  // namespace tvla
