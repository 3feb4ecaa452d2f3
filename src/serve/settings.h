#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config.h"

namespace tvla {

struct ServerSettings {
  std::string host = "127.0.0.1";  ///< An IP address.
  int port = 8000;                 ///< 0 lets the system choose.
  std::string api_key;
  int max_connections = 32;
  int max_message_mb = 32;

  std::map<std::string, std::string> cameras;  ///< The request's key for a camera of the policy.
  std::vector<std::string> state;              ///< The request's keys, joined in this order.
  std::optional<std::string> default_prompt;
  std::vector<double> reset_pose;  ///< Passed on to openpi's ALOHA client.
  std::uint64_t seed = 0;
  /// Frames between the calls of a client that counts only calls, if the policy's history has such a gap.
  std::optional<int> frames_per_step;

  /// Reads all but the address, the key and `frames_per_step`.
  void read(const Config& section);
  /// Rejects an address that other machines can reach, unless there is a key.
  void check_address() const;
};

}  // namespace tvla
