#include "eval/flow_score.h"

#include "train/job/fitted_frames.h"

namespace tvla {
namespace {

std::vector<float> values_of(const Tensor& tensor) {
  const Tensor flat = tensor.cpu().contiguous();
  return {flat.data_ptr<float>(), flat.data_ptr<float>() + flat.numel()};
}

Image picture_of(const Tensor& fitted) {
  Image image(fitted.size(1), fitted.size(0));
  std::ranges::transform(values_of(fitted), image.pixels.begin(), to_byte);
  return image;
}

}  // namespace

FlowTally::FlowTally(const PolicySpec& spec) : spec_(spec), intervals_(spec.history->needs().flow.intervals.size()) {}

void FlowTally::add(const Tensor& predicted, const Batch& batch) {
  const auto summed_length = [&](const Tensor& vectors) {
    return values_of((vectors.norm(2, -1) * batch.flow_mask).sum(1));
  };
  const std::vector<float> errors = summed_length(predicted - batch.flow);
  const std::vector<float> motions = summed_length(batch.flow);
  const std::vector<float> patches = values_of(batch.flow_mask.sum(1));
  std::int64_t row = -1;
  for (const Prefix& prefix : batch.prefixes) {
    for (const FlowProbe& probe : prefix.probes) {
      Interval& interval = intervals_[probe.interval];
      interval.error += errors[++row];
      interval.motion += motions[row];
      interval.patches += patches[row];
      if (motions[row] <= interval.most_motion) continue;

      const std::vector<ImageId>& present = prefix.segments[prefix.readouts.back().sees.front()].images;
      const std::size_t camera = std::min<std::size_t>(*spec_.history->needs().only_camera, present.size() - 1);
      const std::vector<float> mask = values_of(batch.flow_mask[row]);
      interval.most_motion = motions[row];
      interval.example = {spec_.history->needs().flow.intervals[probe.interval],
                          picture_of(batch.images[prefix.segments[probe.frame].images.front()]),
                          picture_of(batch.images[present[camera]]),
                          spec_.model.vision.grid(),
                          values_of(batch.flow[row]),
                          values_of(predicted[row]),
                          {mask.begin(), mask.end()}};
    }
  }
}

std::vector<FlowScore> FlowTally::scores() const {
  std::vector<FlowScore> scores;
  for (std::size_t i = 0; i < intervals_.size(); ++i) {
    const Interval& interval = intervals_[i];
    if (interval.patches == 0) continue;
    const double to_mean_pixels = spec_.model.vision.image_size / interval.patches;
    scores.push_back(
        {spec_.history->needs().flow.intervals[i], interval.error * to_mean_pixels, interval.motion * to_mean_pixels});
  }
  return scores;
}

std::vector<FlowExample> FlowTally::examples() const {
  std::vector<FlowExample> examples;
  for (const Interval& interval : intervals_) {
    if (interval.most_motion > 0) examples.push_back(interval.example);
  }
  return examples;
}

}  // namespace tvla
