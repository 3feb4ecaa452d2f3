#include "control/worker_thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <system_error>

#include "core/errors.h"
#include "core/log.h"

namespace tvla {
namespace {

// The worker polls, because waking it would take a system call in the tick.
constexpr std::chrono::milliseconds kPollInterval{1};

std::string last_error() { return std::generic_category().message(errno); }

void use_cores(const std::vector<int>& cores) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  if (cores.empty()) sched_getaffinity(getpid(), sizeof wanted, &wanted);
  for (const int core : cores) CPU_SET(core, &wanted);

  // The kernel quietly leaves out cores that are absent, as long as one is there.
  cpu_set_t granted;
  if (sched_setaffinity(0, sizeof wanted, &wanted) != 0 || sched_getaffinity(0, sizeof granted, &granted) != 0 ||
      !std::ranges::all_of(cores, [&](int core) { return CPU_ISSET(core, &granted); })) {
    reject("Controller: `worker.cores` is {}, and this process may not use them all", cores);
  }
}

// A thread inherits its creator's scheduling, which in a robot's process is often real-time.
void place_this_thread(const WorkerOptions& options) {
  pthread_setname_np(pthread_self(), "tvla-worker");
  const sched_param ordinary{};
  if (sched_setscheduler(0, SCHED_OTHER, &ordinary) != 0) fail("Controller: cannot use SCHED_OTHER: {}", last_error());
  if (options.nice && setpriority(PRIO_PROCESS, syscall(SYS_gettid), *options.nice) != 0) {
    reject("Controller: `worker.nice` cannot be {}: {}", *options.nice, last_error());
  }
  use_cores(options.cores);
}

void run(const std::stop_token& stop, Planner& planner, const WorkerOptions& options, std::promise<void>& ready) {
  try {
    place_this_thread(options);
    planner.warm_up();
    ready.set_value();
  } catch (...) {
    ready.set_exception(std::current_exception());
    return;
  }
  while (!stop.stop_requested()) {
    if (!planner.work()) std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace

WorkerThread::WorkerThread(const std::shared_ptr<Planner>& planner, const ControllerOptions& options)
    : shutdown_timeout_(options.shutdown_timeout) {
  std::promise<void> ready;
  std::promise<void> finished;
  std::future<void> warm = ready.get_future();
  finished_ = finished.get_future();
  thread_ = std::jthread([planner, placement = options.worker, ready = std::move(ready),
                          finished = std::move(finished)](const std::stop_token& stop) mutable {
    run(stop, *planner, placement, ready);
    finished.set_value();
  });
  warm.get();
}

WorkerThread::~WorkerThread() {
  thread_.request_stop();
  if (finished_.wait_for(shutdown_timeout_) == std::future_status::ready) return;
  logger().warn("Controller: the policy is still busy after {} s; its thread ends when it returns",
                shutdown_timeout_.count());
  thread_.detach();
}

}  // namespace tvla
