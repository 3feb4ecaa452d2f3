#include "serve/episode_driver.h"

#include "core/errors.h"
#include "core/log.h"
#include "core/random.h"
#include "serve/client/protocol.h"
#include "serve/request_images.h"

namespace tvla {
namespace {

const std::vector<std::vector<std::string>> kUsualStateKeys = {
    {"state"},
    {"observation/state"},
    {"observation.state"},
    {"observation/joint_position", "observation/gripper_position"},
    {"states"},
    {"joint_state"}};

}  // namespace

void EpisodeDriver::begin_episode(std::optional<std::uint64_t> seed) {
  seed_ = seed.value_or(mix_seed({settings_.seed, episodes_}));
  ++episodes_;
  instruction_.reset();
}

bool EpisodeDriver::follow_instruction(const WireValue& request, std::string_view key) {
  const std::optional<WireValue> sent = request.find(key);
  if (!sent && !settings_.default_prompt) {
    reject("there is no `{}`; send one, or start the server with --set serve.default_prompt=TEXT", key);
  }
  const std::string text = sent ? sent->sentence() : *settings_.default_prompt;
  if (instruction_ == text) return false;
  instruction_ ? agent_.set_instruction(text) : agent_.reset(text, seed_);
  instruction_ = text;
  return true;
}

void EpisodeDriver::observe(const WireValue& request, double time) {
  if (info().history_frames == 0) return;
  const RequestImages images(request, info(), settings_);
  agent_.observe({time, images.views, read_state(request)});
}

ActionChunk EpisodeDriver::act(const WireValue& request, double time, const ActOptions& options) {
  const RequestImages images(request, info(), settings_);
  const Observation observation{time, images.views, read_state(request)};
  const auto start = std::chrono::steady_clock::now();
  ActionChunk chunk = agent_.act(observation, options);
  policy_time_ = std::chrono::steady_clock::now() - start;
  if (chunk.history_missing > 0 && !std::exchange(has_warned_, true)) {
    logger().warn("a client did not send {} of the past frames that the policy looks at; send every frame",
                  chunk.history_missing);
  }
  return chunk;
}

std::vector<double> EpisodeDriver::read_state(const WireValue& request) const {
  const auto join = [&](const std::vector<std::string>& keys) {
    std::vector<double> state;
    for (const std::string& key : keys) std::ranges::copy(request.at(key).numbers(), std::back_inserter(state));
    return state;
  };
  if (!info().uses_state) return {};
  if (const auto own = request.find(kOwnState)) return own->numbers();
  if (!settings_.state.empty()) return join(settings_.state);
  for (const std::vector<std::string>& keys : kUsualStateKeys) {
    if (request.find(keys.front())) return join(keys);
  }
  reject("there is no `state`; send it, or start the server with --set serve.state=[KEY,...]");
}

}  // namespace tvla
