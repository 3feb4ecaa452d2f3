#include "train/sample_order.h"

#include <bit>

#include "core/random.h"

namespace tvla {
namespace {

/// A random permutation of [0, count): a Feistel network, applied again until it lands in the range.
std::int64_t shuffled(std::uint64_t index, std::uint64_t count, std::uint64_t key) {
  const int half = (std::bit_width(count) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  do {
    for (std::uint64_t round = 0; round < 6; ++round) {
      const std::uint64_t low = index & mask;
      index = low << half | ((index >> half ^ mix_seed({key, round, low})) & mask);
    }
  } while (index >= count);
  return static_cast<std::int64_t>(index);
}

}  // namespace

SampleOrder::SampleOrder(std::vector<Source> sources, std::uint64_t seed)
    : sources_(std::move(sources)), shares_(sources_.size()), seed_(seed) {
  double rest = 0;
  for (std::size_t i = sources_.size(); i-- > 0;) {
    const double mass = sources_[i].weight * sources_[i].frames;
    rest += mass;
    shares_[i] = mass > 0 ? mass / rest : 0;
  }
}

SampleOrder::Pick SampleOrder::operator[](std::int64_t n) const {
  for (int source = 0;; ++source) {
    const auto taken = [&](std::int64_t samples) { return static_cast<std::int64_t>(samples * shares_[source]); };
    const std::int64_t turn = taken(n);
    if (taken(n + 1) == turn) {
      n -= turn;
      continue;
    }
    const std::int64_t frames = sources_[source].frames;
    const auto epoch = static_cast<std::uint64_t>(turn / frames);
    return {source, shuffled(turn % frames, frames, mix_seed({seed_, static_cast<std::uint64_t>(source), epoch}))};
  }
}

}  // namespace tvla
