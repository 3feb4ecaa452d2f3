#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/files.h"

namespace tvla {

struct ParquetColumn {
  /// An `image` is the struct of `bytes` and `path` that Hugging Face's `datasets` reads; its values are the bytes.
  enum class Form { scalar, list, image };

  std::string name;
  std::variant<std::vector<std::int64_t>, std::vector<float>, std::vector<double>, std::vector<std::string>> values;
  Form form = Form::scalar;
  int width = 1;  ///< Values in each row of a list.
};

using RowGroup = std::vector<ParquetColumn>;

/// Writes atomically. There is at least one group, and all have the same columns.
void write_parquet(const fs::path& path, std::span<const RowGroup> groups,
                   const std::map<std::string, std::string>& metadata = {});

}  // namespace tvla
