#include "train/synthetic.h"

#include <ATen/CPUGeneratorImpl.h>

#include "train/noise.h"

namespace tvla {

Prefix full_prefix(const History& history, const ModelConfig& model, SampleShape shape, ImageId& next_image) {
  const HistoryNeeds& needs = history.needs();
  Window window(history.offsets(needs.reach).size() + 1);
  for (std::optional<Moment>& slot : window) {
    Moment& moment = slot.emplace();
    for (int camera = 0; camera < shape.cameras; ++camera) {
      const bool seen = &slot == &window.back() || needs.only_camera.value_or(camera) == camera;
      moment.images.push_back(seen ? std::optional(next_image++) : std::nullopt);
    }
    for (int i = 0; i < shape.prompt_tokens; ++i) moment.prompt.push_back(i * 7919 % model.language.vocabulary);
  }
  return history.build(window, model.vision.patches());
}

Batch synthetic_batch(const History& history, const ModelConfig& model, SampleShape shape, int first, int count,
                      int draws) {
  Batch batch;
  Tensors images;
  Tensors actions;
  Tensors flows;
  std::vector<std::uint64_t> seeds;
  ImageId next_image = 0;
  for (int sample = first; sample < first + count; ++sample) {
    const ImageId first_image = next_image;
    const Prefix& prefix = batch.prefixes.emplace_back(full_prefix(history, model, shape, next_image));
    const at::Generator random = at::detail::createCPUGenerator(seeds.emplace_back(sample));
    const auto uniform = [&](at::IntArrayRef sizes) { return at::empty(sizes).uniform_(-1, 1, random); };
    images.push_back(uniform({next_image - first_image, model.vision.image_size, model.vision.image_size, 3}));
    actions.push_back(uniform({std::ssize(prefix.readouts), model.horizon, model.action_width}));
    flows.push_back(0.1 * uniform({std::ssize(prefix.probes), model.vision.patches(), 2}));
  }
  batch.images = at::cat(images);
  batch.actions = at::cat(actions);
  batch.action_mask = at::ones_like(batch.actions);
  if (flows[0].numel() > 0) {
    batch.flow = at::cat(flows);
    batch.flow_mask = (batch.flow.select(2, 0) > 0).to(at::kFloat);
  }
  draw_noise(batch, seeds, draws);
  return batch;
}

}  // namespace tvla
