#include <cstdlib>

#include "core/safetensors.h"
#include "tvla/error.h"

// Any file is either rejected, or yields arrays that lie inside it and are as large as their shapes say.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto bytes = std::as_bytes(std::span(data, size));
  try {
    const tvla::Safetensors file(bytes, "input");
    for (const auto& [name, array] : file.arrays()) {
      const bool is_inside =
          array.bytes.data() >= bytes.data() && array.bytes.data() + array.bytes.size() <= bytes.data() + size;
      if (!is_inside || array.bytes.size() != array.byte_count()) std::abort();
    }
  } catch (const tvla::InputError&) {
    return 0;
  }
  return 0;
}
