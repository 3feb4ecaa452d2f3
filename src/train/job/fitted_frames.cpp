#include "train/job/fitted_frames.h"

namespace tvla {

FittedFrames::FittedFrames(const Corpus& corpus, const PolicySpec& spec, double cache_bytes)
    : corpus_(corpus),
      spec_(spec),
      frame_size_(std::size_t{3} * spec.model.vision.image_size * spec.model.vision.image_size) {
  double needed = 0;
  for (const CorpusEpisode& episode : corpus.episodes) needed += episode.length * frame_size_ * spec.cameras.size();
  const bool fits_in_bytes = spec.images.resize == Resize::antialiased && spec.images.padding == -1;
  if (fits_in_bytes && needed <= cache_bytes) cache_ = std::vector<Clip>(corpus.episodes.size() * spec.cameras.size());
}

void FittedFrames::read(int episode, int camera, std::span<const int> frames,
                        std::span<const std::span<float>> out) const {
  if (!cached()) {
    decode(episode, camera, frames, out);
    return;
  }
  Clip& clip = cache_[episode * spec_.cameras.size() + camera];
  std::call_once(clip.filled, [&] { clip.bytes = decode_whole(episode, camera); });
  for (std::size_t i = 0; i < frames.size(); ++i) {
    std::ranges::transform(std::span(clip.bytes).subspan(frames[i] * frame_size_, frame_size_), out[i].begin(),
                           [](float byte) { return byte / 255 * 2 - 1; });
  }
}

void FittedFrames::decode(int episode, int camera, std::span<const int> frames,
                          std::span<const std::span<float>> out) const {
  const CorpusEpisode& source = corpus_.episodes[episode];
  const CameraSpec& view = spec_.cameras[camera];
  const std::vector<Image> images =
      corpus_.recordings[source.dataset].frames(source.index, *corpus_.camera_in(source, view.name), frames);
  for (std::size_t i = 0; i < images.size(); ++i) {
    spec_.images.apply(images[i].view(), view.flip, spec_.model.vision.image_size, out[i]);
  }
}

std::vector<std::uint8_t> FittedFrames::decode_whole(int episode, int camera) const {
  constexpr int kAtOnce = 32;  // frames at their recorded size
  const int length = corpus_.episodes[episode].length;
  std::vector<std::uint8_t> bytes(length * frame_size_);
  std::vector<float> values(std::min(kAtOnce, length) * frame_size_);
  for (int first = 0; first < length; first += kAtOnce) {
    std::vector<int> frames;
    std::vector<std::span<float>> out;
    for (int i = 0; i < std::min(kAtOnce, length - first); ++i) {
      frames.push_back(first + i);
      out.push_back(std::span(values).subspan(i * frame_size_, frame_size_));
    }
    decode(episode, camera, frames, out);
    std::ranges::transform(std::span(values).first(frames.size() * frame_size_), &bytes[first * frame_size_],
                           [](float value) { return to_byte(value); });
  }
  return bytes;
}

}  // namespace tvla
