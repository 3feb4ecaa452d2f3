#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace tvla {

using RandomEngine = std::mt19937_64;

/// One seed from several numbers, such as {seed, step, sample}, so that no draw depends on the draws before it.
inline std::uint64_t mix_seed(std::initializer_list<std::uint64_t> parts) {
  std::uint64_t state = 0;
  for (const std::uint64_t part : parts) {  // SplitMix64's finaliser
    state += part + 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
    state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
    state ^= state >> 31;
  }
  return state;
}

}  // namespace tvla
