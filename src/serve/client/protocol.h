#pragma once

#include <string_view>

#include "core/json.h"
#include "tvla/agent.h"

namespace tvla {

/// Of tvla's additions to openpi's protocol.
inline constexpr int kProtocolVersion = 1;

/// The most that `serve.max_message_mb` can be.
inline constexpr int kLargestMessageMb = 1024;

/// A text message starts with this when the request was at fault, and not the server.
inline constexpr std::string_view kBadRequest = "bad request: ";
/// And with this when the policy's own output cannot be played.
inline constexpr std::string_view kInvalidActions = "invalid actions: ";

/// Request keys that hold whatever the server's settings say: a camera's name follows the first.
inline constexpr std::string_view kOwnCamera = "tvla/camera/";
inline constexpr std::string_view kOwnState = "tvla/state";

/// A request with this key only asks whether the policy would take the instruction. A server that answers it has the
/// key in its first message.
inline constexpr std::string_view kCheckPrompt = "check_prompt";

/// What the server's first message holds under "tvla", as JSON text.
Json describe_policy(const PolicyInfo& info);
/// Rejects a description that is malformed or of a newer version.
PolicyInfo read_policy_description(const Json& description);

}  // namespace tvla
