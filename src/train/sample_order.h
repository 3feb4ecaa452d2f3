#pragma once

#include <cstdint>
#include <vector>

namespace tvla {

/// The endless order in which a run visits its frames. It has no state: the n-th sample depends on n and the seed
/// alone, so neither resuming nor the number of ranks and workers changes it.
class SampleOrder {
 public:
  struct Source {
    std::int64_t frames = 0;
    double weight = 1;  ///< A source's share of the samples goes by weight x frames.
  };
  struct Pick {
    int source = 0;
    std::int64_t frame = 0;
  };

  /// Sources without frames are never picked; at least one has some.
  SampleOrder(std::vector<Source> sources, std::uint64_t seed);

  /// The sources are interleaved evenly, and each gives every frame once, shuffled, before it gives any again.
  Pick operator[](std::int64_t n) const;

 private:
  std::vector<Source> sources_;
  std::vector<double> shares_;  // of each source, among itself and those after it
  std::uint64_t seed_;
};

}  // namespace tvla
