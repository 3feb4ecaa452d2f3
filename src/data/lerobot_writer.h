#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/image.h"
#include "core/image_geometry.h"
#include "data/table.h"

namespace tvla {

/// `png` keeps every pixel and is the fastest for small frames; the others are LeRobot's usual videos.
enum class FrameStorage { png, h264, av1 };

struct DatasetLayout {
  double fps = 30;
  std::string robot_type;
  std::vector<ColumnInfo> columns;           ///< Such as "observation.state" and "action".
  std::map<std::string, ImageSize> cameras;  ///< By column, such as "observation.images.front".
  FrameStorage storage = FrameStorage::png;
};

/// Every column and camera of the layout, all of one length.
struct EpisodeData {
  std::string task;
  std::map<std::string, Table> columns;
  std::map<std::string, std::vector<Image>> frames;
};

/// Writes a LeRobot v3.0 dataset, which appears whole at `commit` or not at all. One thread uses it at a time.
class LeRobotWriter {
 public:
  /// Rejects a `path` that holds anything but an earlier dataset from this writer, which is replaced.
  LeRobotWriter(const fs::path& path, DatasetLayout layout);
  ~LeRobotWriter();

  void add(const EpisodeData& episode);
  void commit();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tvla
