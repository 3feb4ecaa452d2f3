#include "train/noise.h"

namespace tvla {

void draw_noise(Batch& batch, std::span<const std::uint64_t> seeds, int draws) {
  const Tensor& actions = batch.actions;
  batch.noise = at::empty({actions.size(0), draws, actions.size(1), actions.size(2)});
  batch.times = at::empty({actions.size(0), draws});
  auto* noise = batch.noise.data_ptr<float>();
  auto* times = batch.times.data_ptr<float>();
  for (std::size_t sample = 0; sample < seeds.size(); ++sample) {
    RandomEngine random(seeds[sample]);
    std::normal_distribution<float> normal;
    const auto chunks = std::ssize(batch.prefixes[sample].readouts) * draws;
    times = std::generate_n(times, chunks, [&] { return draw_flow_time(random); });
    noise = std::generate_n(noise, chunks * actions.size(1) * actions.size(2), [&] { return normal(random); });
  }
}

}  // namespace tvla
