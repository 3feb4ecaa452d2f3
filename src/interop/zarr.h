#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/safetensors.h"
#include "interop/ocdbt.h"
#include "interop/zstd_stream.h"

namespace tvla {

/// A Zarr v2 array of floats in an OCDBT store, read a few rows at a time. (A row is one index of the first axis.)
///
/// Orbax stacks all layers in one array of up to 5 GB, whose chunks each span many layers. Every chunk keeps its
/// decoder between calls, so rows that are read in order are decoded once and never held together.
class ZarrArray {
 public:
  /// Rejects an array that lacks a chunk. The store must outlive the array.
  ZarrArray(const OcdbtStore& store, const std::string& name);

  const ArrayInfo& info() const { return info_; }

  /// Fills `out`, which has room for a whole number of rows, starting at row `first`.
  void read(std::int64_t first, std::span<std::byte> out);

 private:
  struct Chunk {
    std::string key;
    Shape origin;
    OcdbtStore::Value value;
    std::optional<ZstdStream> decoder;
  };

  void read_description(const OcdbtStore& store);
  void find_chunks(const OcdbtStore& store);
  void read_chunk(Chunk& chunk, std::int64_t first, std::int64_t end, std::byte* out);
  void decode(Chunk& chunk, std::size_t axis, std::int64_t count, std::byte* out);

  ArrayInfo info_;
  std::string source_;
  Shape chunk_shape_;
  Shape strides_;        // in bytes, of the array
  Shape chunk_strides_;  // in bytes, of a decoded chunk
  std::string separator_;
  std::vector<Chunk> chunks_;
};

/// Every array of the store, by name.
std::map<std::string, ZarrArray> zarr_arrays(const OcdbtStore& store);

}  // namespace tvla
