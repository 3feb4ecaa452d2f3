#include "serve/admission.h"

#include "core/errors.h"

namespace tvla {
namespace {

// Takes the same time wherever the first difference lies.
bool is_secret(std::string_view offered, std::string_view secret) {
  std::size_t difference = offered.size() ^ secret.size();
  for (std::size_t i = 0; i < offered.size(); ++i) {
    difference |= static_cast<unsigned char>(offered[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

// vla-eval can set nothing but the URL, so the key may also come as its query.
bool has_key(const Knock& knock, const std::string& key) {
  const std::string_view query = knock.target.substr(std::min(knock.target.find('?'), knock.target.size()));
  return is_secret(knock.authorization, "Api-Key " + key) || is_secret(query, "?api_key=" + key);
}

// Any web page may open a socket to loopback, but its browser says where the page is from.
// Some libraries that are not browsers name the server itself.
bool is_foreign_page(std::string_view origin, const ServerSettings& settings) {
  return !origin.empty() && origin != fmt::format("http://{}:{}", settings.host, settings.port) &&
         origin != fmt::format("http://localhost:{}", settings.port);
}

}  // namespace

std::optional<HttpAnswer> screen(const Knock& knock, const ServerSettings& settings, int connections) {
  if (knock.target == "/healthz") return HttpAnswer{200, "OK\n"};
  if (knock.target == "/health") return HttpAnswer{200, "{\"status\": \"ok\"}\n"};
  if (!knock.wants_websocket) return HttpAnswer{426, "This is a WebSocket server; its health check is /healthz.\n"};
  if (!settings.api_key.empty() && !has_key(knock, settings.api_key)) {
    return HttpAnswer{401, "Send the header `Authorization: Api-Key KEY`, or end the URL with `/?api_key=KEY`.\n"};
  }
  if (settings.api_key.empty() && is_foreign_page(knock.origin, settings)) {
    return HttpAnswer{403, "A web page may connect only to a server that has an API key.\n"};
  }
  if (connections >= settings.max_connections) {
    return HttpAnswer{503, "The server has as many clients as `serve.max_connections` allows.\n"};
  }
  return std::nullopt;
}

}  // namespace tvla
