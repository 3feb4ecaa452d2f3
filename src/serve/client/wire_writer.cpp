#include "serve/client/wire_writer.h"

#include <msgpack/pack.hpp>

namespace tvla {

WireMap& WireMap::add(std::string_view key, const Json& value) {
  add_key(key);
  append(value);
  return *this;
}

WireMap& WireMap::add_map(std::string_view key, const WireMap& map) {
  add_key(key);
  bytes_ += map.bytes_;
  return *this;
}

WireMap& WireMap::add_array(std::string_view key, std::string_view dtype, const Shape& shape,
                            std::span<const std::byte> bytes, ArrayKeys keys) {
  const auto field = [&](std::string_view name) { keys == ArrayKeys::bin ? append_bin(name) : append(name); };
  add_key(key);
  bytes_ += '\x84';  // a map of four
  field("__ndarray__");
  append(true);
  field("data");
  append_bin({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  field("dtype");
  append(dtype);
  field("shape");
  append(shape);
  return *this;
}

void WireMap::add_key(std::string_view key) {
  ++count_;
  bytes_[1] = static_cast<char>(count_ >> 8);
  bytes_[2] = static_cast<char>(count_ & 0xff);
  append(key);
}

void WireMap::append(const Json& value) { Json::to_msgpack(value, bytes_); }

void WireMap::append_bin(std::string_view bytes) {
  struct Appender {
    std::string& text;
    void write(const char* data, std::size_t size) { text.append(data, size); }
  } appender{bytes_};
  msgpack::packer(appender).pack_bin(bytes.size()).pack_bin_body(bytes.data(), bytes.size());
}

}  // namespace tvla
