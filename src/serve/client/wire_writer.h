#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/json.h"
#include "core/safetensors.h"

namespace tvla {

/// Builds a msgpack map.
class WireMap {
 public:
  /// Each protocol's Python client knows an array only by keys of its own kind.
  enum class ArrayKeys { bin, str };

  WireMap& add(std::string_view key, const Json& value);
  WireMap& add_map(std::string_view key, const WireMap& map);
  WireMap& add_array(std::string_view key, std::string_view dtype, const Shape& shape, std::span<const std::byte> bytes,
                     ArrayKeys keys = ArrayKeys::bin);

  const std::string& bytes() const { return bytes_; }

 private:
  void add_key(std::string_view key);
  void append(const Json& value);
  void append_bin(std::string_view bytes);

  std::string bytes_{"\xde\0\0", 3};  // a map with a 16-bit count
  int count_ = 0;
};

}  // namespace tvla
