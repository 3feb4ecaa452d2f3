#include "core/progress.h"

namespace tvla {
namespace {

constexpr std::chrono::milliseconds kReportInterval{200};

std::function<void(const ProgressReport&)>& progress_handler() {
  static std::function<void(const ProgressReport&)> handler;
  return handler;
}

}  // namespace

void set_progress_handler(std::function<void(const ProgressReport&)> handler) {
  progress_handler() = std::move(handler);
}

Progress::Progress(std::string title, std::int64_t total) : title_(std::move(title)), total_(total) {}

Progress::~Progress() { report(true); }

void Progress::advance(std::int64_t steps, std::string_view note) {
  const std::scoped_lock lock(mutex_);
  done_ += steps;
  if (!note.empty()) note_ = note;
  if (Clock::now() - last_report_ >= kReportInterval) report(false);
}

void Progress::report(bool finished) {
  last_report_ = Clock::now();
  if (!progress_handler()) return;
  progress_handler()(
      {title_, note_, done_, total_, std::chrono::duration<double>(last_report_ - start_).count(), finished});
}

}  // namespace tvla
