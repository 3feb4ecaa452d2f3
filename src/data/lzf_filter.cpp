#include "data/lzf_filter.h"

#include <hdf5.h>
extern "C" {
#include <lzf.h>
}

#include <cerrno>

namespace tvla {
namespace {

constexpr H5Z_filter_t kLzf = 32000;  // h5py's number in the HDF Group's list of filters
constexpr std::size_t kLargestChunk = std::size_t{1} << 30;

/// Replaces `*buffer` by its decompressed bytes and returns their count, or 0 if they are damaged.
std::size_t decompress(unsigned flags, std::size_t parameter_count, const unsigned* parameters, std::size_t size,
                       std::size_t* capacity, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  // h5py's third parameter is the size of a chunk in memory, which variable-length rows exceed in the file.
  std::size_t room = parameter_count >= 3 && parameters[2] != 0 ? parameters[2] : size;
  for (; room > 0 && room <= kLargestChunk; room *= 2) {
    void* const chunk = H5allocate_memory(room, false);
    if (chunk == nullptr) return 0;
    if (const std::size_t count = lzf_decompress(*buffer, size, chunk, room); count > 0) {
      H5free_memory(*buffer);
      *buffer = chunk;
      *capacity = room;
      return count;
    }
    const bool lacked_room = errno == E2BIG;
    H5free_memory(chunk);
    if (!lacked_room) return 0;
  }
  return 0;
}

}  // namespace

void register_lzf_filter() {
  static constexpr H5Z_class2_t kFilter{
      .version = H5Z_CLASS_T_VERS, .id = kLzf, .decoder_present = 1, .name = "lzf", .filter = decompress};
  if (H5Zfilter_avail(kLzf) <= 0) H5Zregister(&kFilter);
}

}  // namespace tvla
