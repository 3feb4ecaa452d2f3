#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace tvla {

/// The cores that this process may run on, which a batch scheduler makes fewer than the machine has.
int usable_cores();

/// Calls `work(index)` for each index below `count`, on up to `threads` threads, the caller's among them.
/// The first exception stops the handing out of indices, and is thrown here.
template <typename Work>
void parallel_for(int count, int threads, const Work& work) {
  std::atomic<int> next = 0;
  const auto run = [&] {
    try {
      for (int index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < std::min(threads, count); ++i) helpers.push_back(std::async(std::launch::async, run));
  run();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace tvla
