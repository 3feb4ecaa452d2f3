#include "core/log.h"

#include <spdlog/sinks/base_sink.h>

#include <mutex>

#include "tvla/log.h"

namespace tvla {
namespace {

class HandlerSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void set_handler(std::function<void(LogLevel, std::string_view)> handler) {
    const std::scoped_lock lock(mutex_);
    handler_ = std::move(handler);
  }

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (!handler_) return;
    const LogLevel level = message.level >= spdlog::level::err    ? LogLevel::error
                           : message.level == spdlog::level::warn ? LogLevel::warning
                                                                  : LogLevel::info;
    handler_(level, {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

 private:
  std::function<void(LogLevel, std::string_view)> handler_;
};

const std::shared_ptr<HandlerSink>& handler_sink() {
  static const auto sink = std::make_shared<HandlerSink>();
  return sink;
}

}  // namespace

spdlog::logger& logger() {
  static spdlog::logger instance("tvla", handler_sink());
  return instance;
}

void set_log_handler(std::function<void(LogLevel, std::string_view)> handler) {
  handler_sink()->set_handler(std::move(handler));
}

}  // namespace tvla
