#include "serve/settings.h"

#include <boost/asio/ip/address.hpp>

#include "core/errors.h"
#include "serve/client/protocol.h"

namespace tvla {

void ServerSettings::read(const Config& section) {
  max_connections = section.within("max_connections", max_connections, 1, 512);
  max_message_mb = section.within("max_message_mb", max_message_mb, 1, kLargestMessageMb);
  const Config keys = section.section("cameras");
  for (const std::string& camera : keys.keys()) cameras[camera] = keys.get<std::string>(camera);
  state = section.get("state", state);
  default_prompt = section.find<std::string>("default_prompt");
  reset_pose = section.get("reset_pose", reset_pose);
  seed = section.within<std::int64_t>("seed", 0, 0, std::numeric_limits<std::int64_t>::max());
}

void ServerSettings::check_address() const {
  boost::system::error_code error;
  const auto address = boost::asio::ip::make_address(host, error);
  if (error) reject("--host must be an IP address, such as 127.0.0.1, not `{}`", host);
  if (!address.is_loopback() && api_key.empty()) {
    reject("other machines can reach {}, so the server needs a key: set TVLA_API_KEY", host);
  }
}

}  // namespace tvla
