#pragma once

#include "labels/labeller.h"

namespace tvla {

/// Streams an episode's per-pixel flow and link numbers to two files, on the policy's square image.
class DenseWriter {
 public:
  DenseWriter(const fs::path& folder, std::int64_t id, const EpisodeScene& scene, const LabelGrid& grid,
              const Metadata& provenance);

  static std::array<fs::path, 2> paths(const fs::path& folder, std::int64_t id);

  void add(const LabelledFrame& frame);
  void commit();

 private:
  int index_of(int x, int y) const { return (y + letterbox_.top) * side_ + x + letterbox_.left; }

  int side_;
  Letterbox letterbox_;
  SafetensorsWriter flow_;
  SafetensorsWriter links_;
};

}  // namespace tvla
