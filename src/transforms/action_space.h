#pragma once

#include <optional>

#include "transforms/normalizer.h"
#include "tvla/agent.h"

namespace tvla {

/// A fixed change of conventions between a robot and the data that the weights were trained on.
enum class Adapter {
  none,
  aloha,  ///< openpi's `adapt_to_pi`: four joints change sign, and the grippers become angles.
};

inline constexpr Named<Adapter> kAdapters[] = {{"none", Adapter::none}, {"aloha", Adapter::aloha}};

/// The way between the robot's numbers and the model's: adapter, then relative actions, then normalisation.
/// With identity normalisers it yields the values that statistics are taken of.
struct ActionSpace {
  std::vector<Dimension> state;
  std::vector<Dimension> actions;
  /// For each action dimension, the state dimension that is subtracted from it throughout a chunk, if any.
  std::vector<std::optional<int>> relative_to;
  Adapter adapter = Adapter::none;
  Normalizer state_normalizer;
  Normalizer action_normalizer;

  /// Reads `state`, `actions` and `adapter` of a policy.yaml.
  static ActionSpace read(const Config& config);
  Json to_json() const;

  bool has_relative_actions() const;
  bool has_statistics() const {
    return state_normalizer.method != Normalization::missing && action_normalizer.method != Normalization::missing;
  }

  // `robot_state` is always in the robot's units, and for actions it is the state at the start of the chunk.
  std::vector<double> encode_state(std::span<const double> robot_state) const;
  /// In place, on rows of `actions.size()` values.
  void encode_actions(std::span<double> rows, std::span<const double> robot_state) const;
  void decode_actions(std::span<double> rows, std::span<const double> robot_state) const;
};

}  // namespace tvla
