#include "train/tensorboard.h"

#include <bit>

namespace tvla {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Protocol Buffers' wire format, as far as an Event needs it.
enum class Wire { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, Wire wire, const std::string& value) {
  return varint(number << 3 | static_cast<int>(wire)) + (wire == Wire::bytes ? varint(value.size()) : "") + value;
}

std::string masked_crc32c(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (0x82f63b78 * (crc & 1));
  }
  return raw(std::rotr(~crc, 15) + 0xa282ead8);
}

std::string record(double time, const std::string& fields) {
  const std::string event = field(1, Wire::fixed64, raw(time)) + fields;
  const std::string length = raw<std::uint64_t>(event.size());
  return length + masked_crc32c(length) + event + masked_crc32c(event);
}

}  // namespace

std::string first_event_record(double time) { return record(time, field(3, Wire::bytes, "brain.Event:2")); }

std::string scalars_record(double time, std::int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    summary += field(1, Wire::bytes, field(1, Wire::bytes, tag) + field(2, Wire::fixed32, raw<float>(value)));
  }
  return record(time, field(2, Wire::varint, varint(step)) + field(5, Wire::bytes, summary));
}

}  // namespace tvla
