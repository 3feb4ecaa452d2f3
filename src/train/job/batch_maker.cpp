#include "train/job/batch_maker.h"

#include "train/noise.h"

namespace tvla {
namespace {

// What a sample's seed is spent on.
enum Draw : std::uint64_t { wording, distortion, noise };

std::span<float> row_of(const Tensor& tensor, std::int64_t row) {
  return {tensor.data_ptr<float>() + row * tensor.stride(0), static_cast<std::size_t>(tensor.stride(0))};
}

/// Of a window of `slots`: a method may look back through one camera alone.
bool is_seen(const History& history, int camera, std::size_t slot, std::size_t slots) {
  return slot + 1 == slots || history.needs().only_camera.value_or(camera) == camera;
}

Window window_of(const BatchMaker& maker, const Sample& sample, ImageId& next_image) {
  const PolicySpec& spec = maker.spec;
  const CorpusEpisode& episode = maker.corpus.episodes[sample.episode];
  const auto instruction = [&](int frame) -> const std::string& {
    return maker.corpus.recordings[episode.dataset].instruction(episode.index, frame, mix_seed({sample.seed, wording}));
  };
  Window window(sample.frames.size());
  for (std::size_t slot = 0; slot < window.size(); ++slot) {
    if (!sample.frames[slot]) continue;
    const int frame = *sample.frames[slot];
    const std::optional<int> only_camera = slot + 1 < window.size() ? spec.history->needs().only_camera : std::nullopt;
    // When acting, a new instruction starts a stream afresh.
    if (!only_camera && instruction(frame) != instruction(*sample.frames.back())) continue;

    Moment& moment = window[slot].emplace();
    for (int camera = 0; camera < std::ssize(spec.cameras); ++camera) {
      const bool seen = is_seen(*spec.history, camera, slot, window.size()) &&
                        maker.corpus.camera_in(episode, spec.cameras[camera].name);
      moment.images.push_back(seen ? std::optional(next_image++) : std::nullopt);
    }
    if (only_camera) continue;
    const auto state = spec.prompt.state ? spec.space.encode_state(episode.state(frame)) : std::vector<double>();
    moment.prompt = maker.tokenizer.prompt(instruction(frame), state, spec.prompt);
  }
  return window;
}

std::optional<FittedFrames::Pair> pair_of(const History& history, const Sample& sample, int camera) {
  if (!sample.twin) return std::nullopt;
  FittedFrames::Pair pair{sample.twin->pair, sample.twin->is_earlier};
  for (const auto* window : {&sample.frames, &sample.twin->frames}) {
    for (std::size_t slot = 0; slot < window->size(); ++slot) {
      if ((*window)[slot] && is_seen(history, camera, slot, window->size())) pair.frames.insert(*(*window)[slot]);
    }
  }
  return pair;
}

/// Returns how the history camera's frames were moved.
ImageMap fill_images(const BatchMaker& maker, const Sample& sample, const Window& window, const Tensor& images) {
  const int side = maker.spec.model.vision.image_size;
  RandomEngine random(mix_seed({sample.seed, distortion}));
  ImageMap history_map;
  for (int camera = 0; camera < std::ssize(maker.spec.cameras); ++camera) {
    std::vector<int> frames;
    std::vector<std::span<float>> rows;
    for (std::size_t slot = 0; slot < window.size(); ++slot) {
      if (!window[slot] || !window[slot]->images[camera]) continue;
      frames.push_back(*sample.frames[slot]);
      rows.push_back(row_of(images, *window[slot]->images[camera]));
    }
    if (frames.empty()) continue;
    maker.frames.read(sample.episode, camera, frames, rows, pair_of(*maker.spec.history, sample, camera));
    const Distortion change = maker.settings.augmentation.draw(maker.spec.cameras[camera].is_wrist(), side, random);
    for (const std::span<float> row : rows) change.apply(row, side);
    if (change.map && camera == maker.spec.history->needs().only_camera) history_map = *change.map;
  }
  return history_map;
}

void fill_actions(const BatchMaker& maker, const CorpusEpisode& episode, int frame, std::span<float> actions,
                  std::span<float> mask) {
  const ModelConfig& model = maker.spec.model;
  const int width = episode.actions.width;
  std::vector<double> chunk = episode.chunk(frame, model.horizon);
  maker.spec.space.encode_actions(chunk, episode.state_for(maker.spec.space, frame));
  std::ranges::fill(actions, 0.0F);
  std::ranges::fill(mask, 0.0F);
  for (int step = 0; step < model.horizon; ++step) {
    std::copy_n(&chunk[step * width], width, &actions[step * model.action_width]);
    if (frame + step >= episode.length && !maker.settings.count_past_end) continue;
    std::fill_n(&mask[step * model.action_width], maker.settings.count_padding ? model.action_width : width, 1.0F);
  }
}

void allocate(Batch& batch, const ModelConfig& model, std::int64_t images, bool with_flow) {
  std::int64_t readouts = 0;
  std::int64_t probes = 0;
  for (const Prefix& prefix : batch.prefixes) {
    readouts += std::ssize(prefix.readouts);
    probes += std::ssize(prefix.probes);
  }
  batch.images = at::empty({images, model.vision.image_size, model.vision.image_size, 3});
  batch.actions = at::empty({readouts, model.horizon, model.action_width});
  batch.action_mask = at::empty_like(batch.actions);
  if (!with_flow || probes == 0) return;
  batch.flow = at::empty({probes, model.vision.patches(), 2});
  batch.flow_mask = at::empty({probes, model.vision.patches()});
}

}  // namespace

Batch BatchMaker::operator()(std::span<const Sample> samples) const {
  Batch batch;
  std::vector<Window> windows;
  std::vector<std::uint64_t> noise_seeds;
  ImageId images = 0;
  for (const Sample& sample : samples) {
    const Window& window = windows.emplace_back(window_of(*this, sample, images));
    Prefix& prefix = batch.prefixes.emplace_back(spec.history->build(window, spec.model.vision.patches()));
    if (settings.newest_only) prefix.readouts.erase(prefix.readouts.begin(), prefix.readouts.end() - 1);
    noise_seeds.push_back(mix_seed({sample.seed, noise}));
  }
  allocate(batch, spec.model, images, labels != nullptr);

  std::int64_t chunk = 0;
  std::int64_t field = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    const CorpusEpisode& episode = corpus.episodes[sample.episode];
    const ImageMap moved = fill_images(*this, sample, windows[i], batch.images);
    for (const Readout& readout : batch.prefixes[i].readouts) {
      fill_actions(*this, episode, *sample.frames[readout.moment], row_of(batch.actions, chunk),
                   row_of(batch.action_mask, chunk));
      ++chunk;
    }
    if (!batch.flow.defined()) continue;
    for (const FlowProbe& probe : batch.prefixes[i].probes) {
      const int interval = spec.history->needs().flow.intervals[probe.interval];
      const PatchFlow label = labels->flow(episode, *sample.frames.back(), interval, moved);
      std::ranges::copy(label.flow, row_of(batch.flow, field).begin());
      std::ranges::copy(label.mask, row_of(batch.flow_mask, field++).begin());
    }
  }
  draw_noise(batch, noise_seeds, settings.draws);
  return batch;
}

}  // namespace tvla
