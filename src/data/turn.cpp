#include "data/turn.h"

#include <array>

#include "data/ffmpeg.h"
#include "data/pixels.h"

namespace tvla {

std::optional<Turn> Turn::of_display_matrix(std::span<const std::int32_t, 9> matrix) {
  // The stored point (x, y) is shown at (a x + c y, b x + d y). Only the signs matter, since scale changes no pixel.
  const auto [a, b, c, d] = std::array{matrix[0], matrix[1], matrix[3], matrix[4]};
  if (b == 0 && c == 0) return Turn{.transposes = false, .flip = flip_of(a < 0, d < 0)};
  if (a == 0 && d == 0) return Turn{.transposes = true, .flip = flip_of(c < 0, b < 0)};
  return std::nullopt;
}

Turn Turn::of_exif(std::string_view exif) {
  constexpr std::uint16_t kOrientationTag = 0x112;
  // For the tag's values 1 to 8. Viewers show a picture as it is stored if the value is any other.
  constexpr Turn kTurns[] = {{false, Flip::none},     {false, Flip::horizontal}, {false, Flip::both},
                             {false, Flip::vertical}, {true, Flip::none},        {true, Flip::horizontal},
                             {true, Flip::both},      {true, Flip::vertical}};
  ffmpeg::silence();
  AVExifMetadata tags{};
  const std::unique_ptr<AVExifMetadata, decltype(&av_exif_free)> release(&tags, av_exif_free);
  AVExifEntry* entry = nullptr;
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(exif.data());
  if (av_exif_parse_buffer(nullptr, bytes, exif.size(), &tags, AV_EXIF_TIFF_HEADER) < 0 ||
      av_exif_get_entry(nullptr, &tags, kOrientationTag, 0, &entry) <= 0 ||
      (entry->type != AV_TIFF_SHORT && entry->type != AV_TIFF_LONG) || entry->count == 0) {
    return {};
  }
  const std::uint64_t value = entry->value.uint[0];
  return value >= 1 && value <= std::size(kTurns) ? kTurns[value - 1] : Turn{};
}

Image Turn::apply(Image stored) const {
  Image shown = transposes ? transposed(stored) : std::move(stored);
  reorient(shown, flip, ChannelOrder::rgb);
  return shown;
}

}  // namespace tvla
