#include "labels/dense_writer.h"

namespace tvla {

DenseWriter::DenseWriter(const fs::path& folder, std::int64_t id, const EpisodeScene& scene, const LabelGrid& grid,
                         const Metadata& provenance)
    : side_(grid.image_size),
      letterbox_({scene.camera.width, scene.camera.height}, side_),
      flow_(paths(folder, id)[0],
            std::array{ArrayInfo{"flow", DataType::f16, {scene.length(), std::ssize(grid.intervals), side_, side_, 2}}},
            provenance),
      links_(paths(folder, id)[1], std::array{ArrayInfo{"link", DataType::i16, {scene.length(), side_, side_}}},
             provenance) {}

std::array<fs::path, 2> DenseWriter::paths(const fs::path& folder, std::int64_t id) {
  return {episode_path(folder / "dense", id, ".flow.safetensors"),
          episode_path(folder / "dense", id, ".link.safetensors")};
}

void DenseWriter::add(const LabelledFrame& frame) {
  for (const std::vector<PixelFlow>& pixels : frame.flow) {
    std::vector flow(2 * side_ * side_, std::numeric_limits<Eigen::half>::quiet_NaN());
    for (const PixelFlow& pixel : pixels) {
      flow[2 * index_of(pixel.x, pixel.y)] = Eigen::half(pixel.dx);
      flow[2 * index_of(pixel.x, pixel.y) + 1] = Eigen::half(pixel.dy);
    }
    flow_.write(std::as_bytes(std::span(flow)));
  }
  std::vector links(side_ * side_, SurfaceImage::kBackground);
  const auto [width, height] = letterbox_.content;
  for (int y = 0; y < height; ++y) std::copy_n(&frame.image.link[y * width], width, &links[index_of(0, y)]);
  links_.write(std::as_bytes(std::span(links)));
}

void DenseWriter::commit() {
  flow_.commit();
  links_.commit();
}

}  // namespace tvla
