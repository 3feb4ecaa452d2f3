#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace tvla {

struct ProgressReport {
  std::string_view title;
  std::string_view note;
  std::int64_t done = 0;
  std::int64_t total = 0;
  double seconds = 0;
  bool finished = false;
};

/// Set once, before any job runs. The command draws a bar; a program that links the library sees nothing.
void set_progress_handler(std::function<void(const ProgressReport&)> handler);

/// Counts the steps of a long job. Any thread may advance it; reports are limited to a few a second.
class Progress {
 public:
  Progress(std::string title, std::int64_t total);
  ~Progress();

  void advance(std::int64_t steps = 1, std::string_view note = {});

 private:
  using Clock = std::chrono::steady_clock;
  void report(bool finished);

  std::mutex mutex_;
  std::string title_;
  std::string note_;
  std::int64_t done_ = 0;
  std::int64_t total_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_report_ = start_;
};

}  // namespace tvla
