#pragma once

#include <cstdint>
#include <optional>

namespace tvla {

/// One line of a run's metrics: means over the steps since the line before.
struct TrainingPoint {
  std::int64_t step = 0;  ///< Steps taken so far.
  double seconds = 0;     ///< Spent training so far.
  double action_loss = 0;
  std::optional<double> flow_loss;
  double gradient_norm = 0;
  double learning_rate = 0;
  std::optional<double> held_out_loss;
};

}  // namespace tvla
