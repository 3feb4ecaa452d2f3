#pragma once

#include <functional>
#include <memory>

#include "serve/settings.h"
#include "tvla/agent.h"

namespace tvla {

/// Makes an agent for one connection. It is called on any thread.
using AgentFactory = std::function<std::unique_ptr<Agent>()>;

/// Serves a policy over WebSocket for as long as it lives. One thread does all the networking and never waits for the
/// policy, so pings and health checks are answered however long a call takes.
class Server {
 public:
  /// Makes one call on blank frames, and only then starts to listen.
  Server(ServerSettings settings, AgentFactory make_agent);
  /// Says goodbye to the clients, and waits for the calls in progress.
  ~Server();

  int port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tvla
