#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

namespace tvla {

/// A bounded queue from one thread to one other. Neither waits, and both work on slots that were allocated up front.
template <typename T>
class Channel {
 public:
  Channel(std::size_t capacity, const T& prototype) : slots_(capacity, prototype) {}

  /// The producer's slot to fill, or null if the queue is full.
  T* vacancy() noexcept {
    const std::size_t sent = sent_.load(std::memory_order_relaxed);
    return sent - taken_.load(std::memory_order_acquire) < slots_.size() ? &slots_[sent % slots_.size()] : nullptr;
  }
  void send() noexcept {
    // A locked increment would wait for the slot's stores to leave the core.
    const std::size_t sent = sent_.load(std::memory_order_relaxed) + 1;
    sent_.store(sent, std::memory_order_release);
    __builtin_prefetch(&slots_[sent % slots_.size()]);
  }

  /// The consumer's oldest item, or null if there is none. It is the consumer's own until `pop`.
  T* front() noexcept {
    const std::size_t taken = taken_.load(std::memory_order_relaxed);
    return taken != sent_.load(std::memory_order_acquire) ? &slots_[taken % slots_.size()] : nullptr;
  }
  void pop() noexcept { taken_.fetch_add(1, std::memory_order_release); }

 private:
  static constexpr std::size_t kCacheLine = 64;

  std::vector<T> slots_;
  alignas(kCacheLine) std::atomic<std::size_t> sent_ = 0;
  alignas(kCacheLine) std::atomic<std::size_t> taken_ = 0;
};

}  // namespace tvla
