#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "core/files.h"

namespace tvla {

/// The values of a YAML, JSON or XML calibration file by dotted key, with matrices flattened row by row.
/// A bare matrix, as text or .npy, has the empty key.
class CalibrationFile {
 public:
  using Words = std::map<std::string, std::vector<std::string>>;

  explicit CalibrationFile(const fs::path& path);

  const std::string& name() const { return name_; }
  bool has(const std::string& key) const { return words_.contains(key); }
  bool has_any(std::initializer_list<std::string> keys) const;
  const Words& words() const { return words_; }
  /// Empty if the key is absent.
  std::string text(const std::string& key) const;
  /// The value of the first of `keys` that is present. Rejects a length that is not among `counts`, if any are given.
  std::vector<double> numbers(std::initializer_list<std::string> keys, std::initializer_list<std::size_t> counts) const;

 private:
  std::string name_;
  Words words_;
};

}  // namespace tvla
