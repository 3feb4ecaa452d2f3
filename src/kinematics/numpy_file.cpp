#include "kinematics/numpy_file.h"

#define ZLIB_CONST
#include <zlib.h>

#include "core/errors.h"

namespace tvla {
namespace {

template <typename T>
T value_at(std::string_view bytes, std::size_t offset) {
  T value{};
  bytes.substr(offset).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

template <typename T>
std::vector<std::string> words_of(std::string_view bytes) {
  std::vector<std::string> words;
  for (std::size_t offset = 0; offset + sizeof(T) <= bytes.size(); offset += sizeof(T)) {
    words.push_back(fmt::to_string(static_cast<double>(value_at<T>(bytes, offset))));
  }
  return words;
}

std::optional<std::vector<std::string>> read_array(std::string_view bytes) {
  constexpr std::size_t kPreamble = 10;  // it ends in the header's length, whose byte may be a newline
  const std::size_t end = bytes.find('\n', kPreamble);
  const std::string_view header = bytes.substr(0, end);
  const auto says = [&](std::string_view part) { return header.find(part) != std::string_view::npos; };
  if (end == std::string_view::npos || !says("'fortran_order': False")) return std::nullopt;
  bytes.remove_prefix(end + 1);
  if (says("'<f4'")) return words_of<float>(bytes);
  if (says("'<f8'")) return words_of<double>(bytes);
  if (says("'<i4'")) return words_of<std::int32_t>(bytes);
  if (says("'<i8'")) return words_of<std::int64_t>(bytes);
  if (says("'|b1'")) return words_of<std::uint8_t>(bytes);
  if (!says("'<U")) return std::nullopt;
  std::string name(bytes);  // four bytes a letter, and the names of lenses and frames are ASCII
  std::erase(name, '\0');
  return std::vector{name};
}

std::string inflated(std::string_view packed, std::size_t size) {
  std::string bytes(size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_out = static_cast<uInt>(size)};
  inflateInit2(&stream, -MAX_WBITS);
  inflate(&stream, Z_FINISH);  // the caller's checksum tells whether it worked
  inflateEnd(&stream);
  return bytes;
}

}  // namespace

CalibrationFile::Words parse_npy(std::string_view bytes, const std::string& name) {
  const auto words = read_array(bytes);
  if (!words) reject("{} must hold an array of numbers in C order; save np.ascontiguousarray(x, float)", name);
  return {{"", *words}};
}

// The offsets are those of the ZIP format's end record, directory entries and local headers.
CalibrationFile::Words parse_npz(std::string_view bytes, const std::string& name) try {
  const std::string_view end = bytes.substr(bytes.rfind("PK\5\6"));
  std::string_view entry = bytes.substr(value_at<std::uint32_t>(end, 16));
  CalibrationFile::Words words;
  std::size_t unpacked = 0;
  for (int left = value_at<std::uint16_t>(end, 10); left > 0; --left) {
    const std::size_t size = value_at<std::uint32_t>(entry, 24);
    unpacked += std::max<std::size_t>(size, value_at<std::uint32_t>(entry, 20));
    if (unpacked > CalibrationFile::kLargest) reject("{} unpacks to over 4 MiB, too large for a calibration", name);
    const std::string_view local = bytes.substr(value_at<std::uint32_t>(entry, 42));
    const std::string_view packed =
        local.substr(30 + value_at<std::uint16_t>(local, 26) + value_at<std::uint16_t>(local, 28),
                     value_at<std::uint32_t>(entry, 20));
    const bool is_stored = value_at<std::uint16_t>(entry, 10) == 0;
    const std::string array = is_stored ? std::string(packed) : inflated(packed, size);
    if (crc32_z(0, reinterpret_cast<const Bytef*>(array.data()), array.size()) != value_at<std::uint32_t>(entry, 16)) {
      reject("{} is a damaged .npz file; save it again", name);
    }
    const std::string_view member = entry.substr(46, value_at<std::uint16_t>(entry, 28));
    words[std::string(member.substr(0, member.rfind(".npy")))] =
        read_array(array).value_or(std::vector<std::string>{"a pickle, or an array not in C order"});
    entry = entry.substr(46 + member.size() + value_at<std::uint16_t>(entry, 30) + value_at<std::uint16_t>(entry, 32));
  }
  return words;
} catch (const std::out_of_range&) {
  reject("{} is an .npz file that is cut short; copy or save it again", name);
}

}  // namespace tvla
