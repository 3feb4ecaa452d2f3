#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace tvla {

/// Numbers of one episode: a row a frame.
struct Table {
  int width = 0;
  std::vector<float> values;  ///< Row-major.

  int rows() const { return width == 0 ? 0 : static_cast<int>(values.size() / width); }
  std::span<const float> row(int frame) const {
    return std::span(values).subspan(static_cast<std::size_t>(frame) * width, width);
  }
};

/// A numeric column. Arrays of higher rank are flattened.
struct ColumnInfo {
  std::string name;
  int width = 0;
  std::vector<std::string> dimensions;  ///< `width` names, or none if the dataset gives none.
};

}  // namespace tvla
