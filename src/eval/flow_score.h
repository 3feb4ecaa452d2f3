#pragma once

#include "bundle/policy_spec.h"
#include "eval/results.h"
#include "model/objective.h"

namespace tvla {

/// The end-point errors of a policy's flow, batch after batch.
class FlowTally {
 public:
  explicit FlowTally(const PolicySpec& spec);

  void add(const Tensor& predicted, const Batch& batch);

  /// For the intervals that had any labelled patch.
  std::vector<FlowScore> scores() const;
  /// For each interval, the sample in which the robot moved most, however well that was predicted.
  std::vector<FlowExample> examples() const;

 private:
  struct Interval {
    double error = 0;  // summed, in image widths
    double motion = 0;
    double patches = 0;
    double most_motion = 0;
    FlowExample example;
  };

  const PolicySpec& spec_;
  std::vector<Interval> intervals_;
};

}  // namespace tvla
