#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace tvla {

/// A thread that runs one caller's jobs, and spends the time between them on work that is only worth doing early.
class Worker {
 public:
  /// `idle_step` does one piece of that work and says whether there may be more. It must not throw.
  explicit Worker(std::function<bool()> idle_step);
  ~Worker();

  /// Runs `job` as soon as the current idle step has ended, and waits for it. Its exception is rethrown.
  void run(const std::function<void()>& job);
  /// Says that there may be new idle work.
  void wake();

 private:
  void loop(const std::function<bool()>& idle_step);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::packaged_task<void()> job_;
  bool has_idle_work_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tvla
