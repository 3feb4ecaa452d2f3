#include "train/job/flow_labels.h"

#include "core/errors.h"

namespace tvla {

FlowLabels::FlowLabels(const Job& job, const Corpus& corpus, const PolicySpec& spec) {
  const VisionConfig& vision = spec.model.vision;
  const HistoryNeeds& needs = spec.history->needs();
  const CameraSpec& camera = spec.cameras[*needs.only_camera];
  for (const Recording& recording : corpus.recordings) {
    const LabelSet labels(job, recording);
    const LabelGrid& grid = labels.grid();
    const auto labelled = [&](int interval) { return std::ranges::count(grid.intervals, interval) > 0; };
    if (grid.camera != camera.name || grid.image_size != vision.image_size || grid.patch != vision.patch ||
        !std::ranges::all_of(needs.flow.intervals, labelled)) {
      reject(
          "the labels in {} are for camera `{}`, {} px images, {} px patches and intervals {}, but the policy needs "
          "`{}`, {}, {} and {}; make `camera.name` and `label` agree with `model` and `history`, and run `tvla label`",
          job.labels_folder().string(), grid.camera, grid.image_size, grid.patch, grid.intervals, camera.name,
          vision.image_size, vision.patch, needs.flow.intervals);
    }
    const ImageSize size = recording.cameras()[recording.camera_index(camera.name)].size;
    const ImageMap fit = Letterbox(size, vision.image_size).map();
    const ImageMap flip = fit.inverse().then(ImageMap::flipping(camera.flip, size)).then(fit);
    datasets_.push_back({labels, camera.flip == Flip::none ? ImageMap() : flip});
  }
}

PatchFlow FlowLabels::flow(const CorpusEpisode& episode, int frame, int interval, const ImageMap& augmentation) const {
  const Dataset& dataset = datasets_[episode.dataset];
  return dataset.labels.flow(episode.index, frame, interval, dataset.flip.then(augmentation));
}

}  // namespace tvla
