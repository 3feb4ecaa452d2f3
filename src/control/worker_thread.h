#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include "control/planner.h"

namespace tvla {

/// Runs a Planner on a thread of its own, with the cores and priority of the options.
class WorkerThread {
 public:
  /// Returns after the warm-up, or throws what stopped it. The thread shares `planner`, since it may outlive us.
  WorkerThread(const std::shared_ptr<Planner>& planner, const ControllerOptions& options);
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;
  ~WorkerThread();

 private:
  std::chrono::duration<double> shutdown_timeout_;
  std::future<void> finished_;
  std::jthread thread_;
};

}  // namespace tvla
