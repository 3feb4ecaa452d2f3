#include <csignal>
#include <cstdio>

#include "core/errors.h"
#include "core/image.h"
#include "support/support.h"
#include "tvla/remote_agent.h"
#include "tvla/rollout.h"

namespace tvla::test {
namespace {

/// `tvla serve` on a free port of loopback.
class ServerProcess {
 public:
  explicit ServerProcess(const fs::path& bundle) {
    const std::string command =
        fmt::format("echo $$; TVLA_API_KEY=secret exec '{}' serve '{}' --port 0 --threads 1 2>&1",
                    program_path().string(), bundle.string());
    output_ = ::popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): it must run beside the test
    id_ = std::stoi(next_line());
  }
  ~ServerProcess() {
    if (output_ != nullptr) terminate();
  }

  int wait_for_port() {
    for (std::string line; !(line = next_line()).empty();) {
      if (line.find("ready on 127.0.0.1") != std::string::npos) return std::stoi(line.substr(line.rfind(' ')));
    }
    fail("the server ended before it was ready");
  }

  int terminate() {
    ::kill(id_, SIGTERM);
    while (!next_line().empty()) {
    }
    return ::pclose(std::exchange(output_, nullptr));
  }

 private:
  std::string next_line() {
    std::array<char, 1000> line{};
    return std::fgets(line.data(), line.size(), output_) != nullptr ? line.data() : "";
  }

  std::FILE* output_ = nullptr;
  int id_ = 0;
};

std::vector<double> play(Agent& agent, ChannelOrder order) {
  std::vector<double> actions;
  for (const std::uint64_t seed : {1, 2}) {
    agent.reset("open the drawer", seed);
    for (int frame = 0; frame <= 10; ++frame) {
      Image patch(40, 30);
      for (int pixel = 0; pixel < 100 * frame; ++pixel)
        patch.pixels[3 * pixel + (order == ChannelOrder::rgb ? 0 : 2)] = 255;
      Observation observation{frame / agent.info().fps, {}, std::vector(agent.info().state.size(), 0.1)};
      for (const CameraInfo& camera : agent.info().cameras) {
        observation.images.push_back({camera.name, {patch.pixels.data(), patch.width, patch.height, 0, order}});
      }
      if (frame % 10 != 0) {
        agent.observe(observation);
        continue;
      }
      const ActionChunk chunk = agent.act(observation, {});
      EXPECT_EQ(chunk.history_used > 0, frame > 0);
      actions.insert(actions.end(), chunk.values.begin(), chunk.values.end());
    }
  }
  return actions;
}

TEST(ServeCommand, GivesARolloutsActionsAndStopsOnASignal) {
  const TemporaryFolder folder;
  const CommandResult imported =
      run_tvla({"import", source_path("tests/golden/streampi/checkpoint"), "--tokenizer",
                source_path("tests/golden/tokenizer.model"), "--preset", "pi05_libero", "--out", folder / "bundle",
                "--set", "history.kind=stream", "--set", "history.frames=3"});
  ASSERT_EQ(imported.status, 0) << imported.errors;
  ServerProcess server(folder / "bundle");
  RemoteAgent served({.port = server.wait_for_port(), .api_key = "secret", .timeout = 600});
  Rollout local(Policy(folder / "bundle", {.threads = 1}));
  EXPECT_EQ(play(served, ChannelOrder::bgr), play(local, ChannelOrder::rgb));
  EXPECT_EQ(server.terminate(), 0);
}

TEST(ServeCommand, RefusesAMisspeltSetting) {
  const CommandResult result = run_tvla({"serve", "bundle", "--set", "serve.max_conections=2"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.errors, testing::HasSubstr("max_connections"));
}

}  // namespace
}  // namespace tvla::test
