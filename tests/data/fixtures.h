#pragma once

#include "data/lerobot_writer.h"
#include "data/recording.h"
#include "support/support.h"

namespace tvla::test {

inline constexpr ImageSize kFrameSize{64, 32};
inline const std::string kCamera = "observation.images.top";

/// Spells `number` in black and white bars, which survive lossy video.
Image numbered_frame(int number, ImageSize size = kFrameSize);
int number_in(const Image& frame);

DatasetLayout small_layout(FrameStorage storage);
/// Frame t shows `first + t`; its state is {first + t, -t} and its action {first + t + 0.5}.
EpisodeData numbered_episode(int first, int length);
/// Episode e starts at 100 e.
void write_numbered(const fs::path& path, const std::vector<int>& lengths, FrameStorage storage);

/// `settings` is the YAML of a `dataset` section, without the path.
Recording open_dataset(const fs::path& path, std::string_view settings = "");
std::vector<int> numbers_in(const Recording& recording, int episode, const std::vector<int>& frames);

int open_descriptors();

}  // namespace tvla::test
