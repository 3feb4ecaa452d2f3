#include "gpu/threads.h"

#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>

namespace tvla::test {
namespace {

enum class State { ready, at_warp_barrier, at_block_barrier, finished };

struct Thread {
  static constexpr std::size_t kStackBytes = 64 << 10;

  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  State state = State::finished;
  int exchanges = 0;
  std::deque<std::vector<PendingCopy>> copies;
};

struct alignas(16) Exchange {
  char bytes[32 * kLanes];
};

ucontext_t scheduler;
Thread* running = nullptr;
const std::function<void()>* body = nullptr;
std::vector<char> shared;
// Only one warp is ever partway through an exchange. A lane may be one exchange ahead of the others.
Exchange exchanges[2];

void yield(State state) {
  running->state = state;
  swapcontext(&running->context, &scheduler);
}

// A coroutine is kept from kernel to kernel, because making one takes longer than most of its work.
void run_kernels() {
  while (true) {
    (*body)();
    yield(State::finished);
  }
}

void start(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = Thread::kStackBytes};
  makecontext(&thread.context, run_kernels, 0);
}

std::span<Thread> first_threads(int count) {
  constexpr int kMostThreads = 1024;
  static std::vector<Thread> threads = [] {
    std::vector<Thread> all(kMostThreads);
    std::ranges::for_each(all, start);
    return all;
  }();
  if (count < kLanes || count > kMostThreads || count % kLanes != 0) throw std::logic_error("a block of a bad size");
  return std::span(threads).first(count);
}

void run_warp(std::span<Thread> threads, std::size_t first) {
  const std::span<Thread> warp = threads.subspan(first, kLanes);
  std::ptrdiff_t exchanging = 0;
  do {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (warp[lane].state == State::finished) continue;
      running = &warp[lane];
      threadIdx.x = first + lane;
      swapcontext(&scheduler, &running->context);
    }
    exchanging = std::ranges::count(warp, State::at_warp_barrier, &Thread::state);
  } while (exchanging == kLanes);
  if (exchanging > 0) throw std::logic_error("only some lanes of a warp reached an instruction that needs them all");
}

void run_block(std::span<Thread> threads, bool last_warp_first) {
  std::ranges::fill(shared, '\xff');
  for (Thread& thread : threads) {
    thread.state = State::ready;
    thread.exchanges = 0;
    thread.copies.assign(1, {});
  }
  while (std::ranges::count(threads, State::finished, &Thread::state) < std::ssize(threads)) {
    for (std::size_t first = 0; first < threads.size(); first += kLanes)
      run_warp(threads, last_warp_first ? threads.size() - kLanes - first : first);
  }
}

}  // namespace

void run_grid(Index blocks, int threads, int shared_bytes, const std::function<void()>& kernel) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  gridDim = blocks;
  blockDim = Index(threads);
  threadIdx = Index(0, 0, 0);
  body = &kernel;
  shared = std::vector<char>(shared_bytes);
  for (unsigned block = 0; block < blocks.x * blocks.y * blocks.z; ++block) {
    blockIdx = Index(block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y);
    run_block(first_threads(threads), block % 2 == 1);
  }
}

void* block_memory() { return shared.data(); }
void meet_block() { yield(State::at_block_barrier); }
void* next_exchange() { return &exchanges[running->exchanges++ % 2]; }
void meet_warp() { yield(State::at_warp_barrier); }
std::deque<std::vector<PendingCopy>>& pending_copies() { return running->copies; }

}  // namespace tvla::test
