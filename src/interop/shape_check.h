#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/safetensors.h"

namespace tvla {

/// For each tensor, one character per axis: a digit is that size, and a letter is a size that is the same wherever the
/// letter appears.
using ShapePatterns = std::map<std::string, std::string>;

/// Holds a checkpoint against the tensors that it should have, and learns the model's sizes on the way.
/// A disagreement names both tensors, since either may be the wrong one.
class ShapeCheck {
 public:
  /// Rejects tensors that are missing, unexpected, misshapen or not floats. Errors use the names inside `found`.
  ShapeCheck(std::string source, const std::map<std::string, ArrayInfo>& found, const ShapePatterns& patterns);

  int size(char letter) const { return sizes_.at(letter).value; }

  /// Rejects the tensor that gave `letter` its size, unless `condition` holds.
  void require(bool condition, char letter, std::string_view problem) const;

 private:
  struct Size {
    int value = 0;
    ArrayInfo witness;
  };

  void check_names(const std::map<std::string, ArrayInfo>& found, const ShapePatterns& patterns) const;
  void check_shape(const ArrayInfo& tensor, std::string_view pattern);

  std::string source_;
  std::map<char, Size> sizes_;
};

}  // namespace tvla
