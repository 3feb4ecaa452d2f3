#include "labels/labeller.h"

#include "core/workers.h"

namespace tvla {

EpisodeLabels label_episode(const EpisodeScene& scene, const RobotSurface& surface, const LabelRules& rules,
                            int threads, const std::function<void(const LabelledFrame&)>& on_frame) {
  constexpr int kFramesPerThread = 16;  // enough to make up for starting it
  const std::vector<int>& intervals = rules.grid.intervals;
  const Letterbox letterbox({scene.camera.width, scene.camera.height}, rules.grid.image_size);
  const Renderer renderer(surface, fit_camera(scene.camera, rules.grid.image_size));
  const int block = threads == 1 ? 1 : threads * kFramesPerThread;
  std::vector<LabelledFrame> ring(block + intervals.back());
  const auto slot = [&](int frame) -> LabelledFrame& { return ring[frame % ring.size()]; };

  EpisodeLabels labels;
  labels.cells.resize(scene.length() * intervals.size());
  labels.coverage.resize(scene.length());
  const auto compare_with_past = [&](int frame) {
    auto& [image, flow] = slot(frame);
    flow.resize(intervals.size());
    labels.coverage[frame] = static_cast<float>(image.coverage());
    for (std::size_t i = 0; i < intervals.size() && frame >= intervals[i]; ++i) {
      flow[i] = surface_flow(slot(frame - intervals[i]).image, image, rules.tolerance);
      labels.cells[frame * intervals.size() + i] = pool_into_cells(flow[i], letterbox, rules.grid);
    }
  };
  for (int first = 0; first < scene.length(); first += block) {
    const int count = std::min(block, scene.length() - first);
    parallel_for(count, threads, [&](int i) { slot(first + i).image = scene.render(renderer, first + i); });
    parallel_for(count, threads, [&](int i) { compare_with_past(first + i); });
    for (int frame = first; frame < first + count; ++frame) {
      on_frame(slot(frame));
      slot(frame).flow.clear();
    }
  }
  return labels;
}

}  // namespace tvla
