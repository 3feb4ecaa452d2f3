#pragma once

#include "support/tiny_policy.h"

namespace tvla::test {

/// The definition of all three policies, written from the papers without any of tvla's layers, segments or caches:
/// one joint attention over every token under a dense mask, in float64, all of it again at each Euler step.
class DenseOracle {
 public:
  explicit DenseOracle(const TinyPolicy& policy);

  /// Oldest first, ending with the present. One unit is plain pi0.5.
  Tensor stream(const std::vector<const Observation*>& units, const std::string& instruction,
                const Tensor& noise) const;

  /// A past frame may be null.
  Tensor temporal_flow(const Observation* far, const Observation* near, const Observation& present,
                       const std::string& instruction, const Tensor& noise) const;

 private:
  struct Run {
    std::string name;
    Tensor tokens;
    std::int64_t position;
  };
  using Sees = std::function<bool(const std::string& query, const std::string& key)>;

  Tensor linear(const std::string& name, const Tensor& x) const;
  Tensor image(const ImageView& frame) const;
  Tensor unit(const Observation& observation, const std::string& instruction) const;
  Tensor velocity(const Tensor& prefix, const Tensor& noisy, double time, const Tensor& positions,
                  const Tensor& mask) const;
  Tensor sample(const std::vector<Run>& prefix, std::int64_t action_position, const Sees& sees, Tensor x) const;

  const TinyPolicy& policy_;
  std::map<std::string, Tensor> weights_;
};

}  // namespace tvla::test
