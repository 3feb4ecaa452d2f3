#pragma once

#include "model/parameters.h"

namespace tvla {

/// TemporalFlow's decoder for one interval: the query modulates the past frame's patches (FiLM), and an MLP reads the
/// flow off each patch.
class FlowDecoder {
 public:
  FlowDecoder(int width, int hidden_width, const Scope& scope);

  /// Final states: `patches` [frames, patches, width] and `query` [frames, 1, width].
  /// The result is float32 [frames, patches, 2]: x and y in image widths, from the past to the present.
  Tensor operator()(const Tensor& patches, const Tensor& query) const;

 private:
  std::unique_ptr<Linear> film_;
  std::unique_ptr<Linear> hidden_;
  std::unique_ptr<Linear> out_;
};

}  // namespace tvla
