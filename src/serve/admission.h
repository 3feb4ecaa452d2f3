#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "serve/settings.h"

namespace tvla {

/// What matters of the HTTP request that opens a connection.
struct Knock {
  std::string_view target;
  std::string_view authorization;
  std::string_view origin;
  bool wants_websocket = false;
};

struct HttpAnswer {
  int status = 200;
  std::string_view body;
};

/// The answer to a health check or to a request that is turned away; nothing if it may become a WebSocket.
std::optional<HttpAnswer> screen(const Knock& knock, const ServerSettings& settings, int connections);

}  // namespace tvla
