#pragma once

#include <memory>

#include "serve/episode_driver.h"

namespace tvla {

struct Reply {
  std::string bytes;
  bool is_text = false;
};

/// One side of a conversation. What `answer` throws goes back to the client through `refuse`.
class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual std::optional<Reply> answer(const WireValue& message) = 0;
  virtual Reply refuse(const std::string& reason) const = 0;
};

std::unique_ptr<Protocol> speak_openpi(EpisodeDriver& driver);
std::unique_ptr<Protocol> speak_vla_eval(EpisodeDriver& driver);

/// All that happens on one connection, but for the network. The client's first message shows its protocol.
class Session {
 public:
  Session(std::unique_ptr<Agent> agent, const ServerSettings& settings);

  /// Sent on connecting. It is at once openpi's metadata and the reply to vla-eval's `hello`.
  std::string greeting() const;
  /// Whatever is wrong with the message or the policy becomes a reply, and the session goes on.
  std::optional<Reply> answer(std::string_view message);

 private:
  Reply refuse(const std::string& reason) const;

  std::unique_ptr<Agent> agent_;
  EpisodeDriver driver_;
  std::unique_ptr<Protocol> protocol_;
};

}  // namespace tvla
