#include <cstdlib>

#include "../serve/fake_agent.h"
#include "serve/session.h"

// An input is a conversation, with two bytes that start no msgpack value between its messages. Whatever it holds,
// no message is the server's fault, and every binary reply is well formed. Start from the folder wire_seeds.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tvla;
  static const ServerSettings settings{.frames_per_step = 5};
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (const int history_frames : {0, 10}) {
    Session session(std::make_unique<test::FakeAgent>(test::fake_info(history_frames)), settings);
    for (const auto part : std::views::split(input, std::string_view("\xc1\xc1"))) {
      const std::vector<char> message(part.begin(), part.end());  // on its own, so that a read past its end is seen
      const std::optional<Reply> reply = session.answer({message.data(), message.size()});
      if (!reply) continue;
      if (!reply->is_text) WireValue::parse(reply->bytes);
      if (reply->is_text && !reply->bytes.starts_with("bad request: ")) std::abort();
    }
  }
  return 0;
}
