#include "model/objective.h"

#include <cmath>

namespace tvla {
namespace {

struct BatchProbe {
  std::int64_t row = 0;  // in Batch::flow
  SegmentId frame;
  SegmentId query;
};

std::vector<std::vector<BatchProbe>> probes_by_interval(const Batch& batch, std::size_t intervals) {
  std::vector<std::vector<BatchProbe>> probes(intervals);
  if (!batch.flow.defined()) return probes;
  std::int64_t row = 0;
  for (int sample = 0; sample < std::ssize(batch.prefixes); ++sample) {
    for (const FlowProbe& probe : batch.prefixes[sample].probes) {
      probes[probe.interval].push_back({row++, {sample, probe.frame}, {sample, probe.query}});
    }
  }
  return probes;
}

Tensor probe_intervals(const Batch& batch) {
  std::vector<std::int64_t> intervals;
  for (const Prefix& prefix : batch.prefixes) {
    for (const FlowProbe& probe : prefix.probes) intervals.push_back(probe.interval);
  }
  return index_tensor(intervals, batch.flow.device());
}

// `outputs` holds, interval by interval, each probe's patches followed by its query.
Tensor decode_flow(const Model& model, const std::vector<std::vector<BatchProbe>>& probes, const Tensor& outputs) {
  const int patches = model.config.vision.patches();
  const Tensor states = outputs.unflatten(0, {-1, patches + 1});
  Tensors flows;
  std::vector<std::int64_t> rows;
  for (std::size_t interval = 0; interval < probes.size(); ++interval) {
    const Tensors parts =
        states.narrow(0, std::ssize(rows), std::ssize(probes[interval])).split_with_sizes({patches, 1}, 1);
    if (!probes[interval].empty()) flows.push_back(model.flow_decoders[interval](parts[0], parts[1]));
    for (const BatchProbe& probe : probes[interval]) rows.push_back(probe.row);
  }
  return at::cat(flows).index_select(0, index_tensor(rows, outputs.device()).argsort());
}

// Flow matching: x_t = t noise + (1 - t) actions moves with the velocity noise - actions.
Tensor velocity_error(const Model& model, const Batch& batch, const Context& context, const LayerRunner& runner) {
  std::vector<ActionSegment> segments;
  for (int sample = 0; sample < std::ssize(batch.prefixes); ++sample) {
    for (const Readout& readout : batch.prefixes[sample].readouts)
      segments.insert(segments.end(), batch.times.size(1), {sample, &readout});
  }
  const at::Device device = batch.actions.device();
  const Tensor target = batch.noise - batch.actions.unsqueeze(1);
  const Tensor noisy =
      at::addcmul(batch.actions.unsqueeze(1), upload(batch.times, device).unsqueeze(-1).unsqueeze(-1), target);
  const Tensor velocity =
      model.expert.velocity(noisy.flatten(0, 1), model.expert.condition(batch.times.flatten(), device),
                            model.expert.lay_out(segments, context, device), context, runner);
  return (velocity.view_as(target) - target).square();
}

}  // namespace

double draw_flow_time(RandomEngine& random) {
  return 0.001 + 0.999 * std::pow(std::uniform_real_distribution()(random), 1 / 1.5);
}

EncodedPrefixes encode_prefixes(const Model& model, const Batch& batch, std::span<const SegmentId> outputs,
                                const LayerRunner& runner) {
  const std::vector<SegmentId> segments = all_segments(batch.prefixes);
  std::vector<Rows> images;
  for (const ImageId image : images_of(batch.prefixes, segments)) images.push_back({image, 1});
  const Encoding encoding = model.language.encode(
      batch.prefixes, segments, model.vision(take_rows(batch.images, images), runner), {}, outputs, runner);
  EncodedPrefixes encoded{.outputs = encoding.outputs};
  encoded.context.add(segments, encoding);
  return encoded;
}

Prediction predict(const Model& model, const Batch& batch, const LayerRunner& runner) {
  const auto probes = probes_by_interval(batch, model.flow_decoders.size());
  std::vector<SegmentId> probed;
  for (const BatchProbe& probe : std::views::join(probes)) probed.insert(probed.end(), {probe.frame, probe.query});

  const auto [context, outputs] = encode_prefixes(model, batch, probed, runner);
  return {velocity_error(model, batch, context, runner),
          probed.empty() ? Tensor() : decode_flow(model, probes, outputs)};
}

Tensor count_targets(const Batch& batch, const FlowSettings& flow) {
  Tensor counts = at::zeros({1 + std::ssize(flow.intervals)}, batch.action_mask.options());
  counts[0] = batch.action_mask.sum() * batch.times.size(1);
  if (batch.flow.defined()) counts.index_add_(0, probe_intervals(batch) + 1, batch.flow_mask.sum(1));
  return counts;
}

Losses losses(const Prediction& prediction, const Batch& batch, const Tensor& target_counts, const FlowSettings& flow) {
  const Tensor counts = target_counts.clamp_min(1);
  const Tensor action = (prediction.squared_error * batch.action_mask.unsqueeze(1)).sum() / counts[0];
  if (!prediction.flow.defined()) return {action, at::zeros_like(action), action};

  // Huber's loss divided by its threshold, so that the threshold does not also set the weight.
  const Tensor huber = at::smooth_l1_loss(prediction.flow, batch.flow, at::Reduction::None, flow.huber_delta).mean(-1);
  const Tensor per_probe = (huber * batch.flow_mask).sum(1) / counts.index_select(0, probe_intervals(batch) + 1);
  const Tensor temporal = per_probe.sum() / std::ssize(flow.intervals);
  return {action, temporal, action + flow.weight * temporal};
}

}  // namespace tvla
