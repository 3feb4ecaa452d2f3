// An input is the files of a small store, joined in the order of their names. The seed is that store itself.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "interop/zarr.h"
#include "tvla/error.h"

namespace tvla {
namespace {

/// A copy of the seed store that is rewritten for every input.
class ScratchStore {
 public:
  ScratchStore() {
    fs::create_directories(folder_ / "d");
    for (const auto& entry : fs::recursive_directory_iterator(TVLA_SEED_STORE)) {
      if (entry.is_regular_file()) sizes_[folder_ / fs::relative(entry.path(), TVLA_SEED_STORE)] = entry.file_size();
    }
  }
  ~ScratchStore() { fs::remove_all(folder_); }

  const fs::path& write(std::span<const std::byte> bytes) const {
    for (const auto& [path, size] : sizes_) {
      const std::size_t count = std::min(size, bytes.size());
      fs::remove(path);  // rewriting a file in place makes ext4 wait for the disk
      std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), count);
      bytes = bytes.subspan(count);
    }
    return folder_;
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("tvla-fuzz-" + std::to_string(getpid()));
  std::map<fs::path, std::size_t> sizes_;
};

/// Without this, hardly a mutation would get past the checksums.
void repair_checksums(std::span<std::byte> bytes) {
  for (; bytes.size() >= 16; bytes = bytes.subspan(1)) {
    std::uint64_t length = 0;
    std::memcpy(&length, &bytes[4], sizeof length);
    if (bytes[0] != std::byte{0x0c} || bytes[1] != std::byte{0xdb} || length < 16 || length > bytes.size()) continue;
    const std::uint32_t checksum = crc32c(bytes.first(length - sizeof checksum));
    std::memcpy(&bytes[length - sizeof checksum], &checksum, sizeof checksum);
  }
}

void read_everything(const fs::path& folder) {
  const OcdbtStore store(folder);
  for (auto& [name, array] : zarr_arrays(store)) {
    if (array.info().byte_count() > 1 << 20) continue;
    std::vector<std::byte> all(array.info().byte_count());
    std::vector<std::byte> last_row(all.size() / array.info().shape[0]);
    array.read(array.info().shape[0] - 1, last_row);
    array.read(0, all);
    if (!std::ranges::equal(last_row, std::span(all).last(last_row.size()))) std::abort();
  }
}

}  // namespace
}  // namespace tvla

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const tvla::ScratchStore scratch;
  const auto input = std::as_bytes(std::span(data, size));
  std::vector<std::byte> bytes(input.begin(), input.end());
  tvla::repair_checksums(bytes);
  try {
    tvla::read_everything(scratch.write(bytes));
  } catch (const tvla::InputError&) {
    return 0;
  }
  return 0;
}
