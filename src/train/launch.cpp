#include "train/launch.h"

#include <charconv>
#include <cstdlib>

#include "core/errors.h"

namespace tvla {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

int number(const char* name, std::optional<int> fallback, int low, int high) {
  const std::string_view text = variable(name);
  if (text.empty() && fallback) return *fallback;
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < low || value > high) {
    reject("the environment variable {} must be a number from {} to {}, not `{}`", name, low, high, text);
  }
  return value;
}

}  // namespace

Launch Launch::from_environment() {
  // SLURM_NTASKS would not do: a batch script has it too, where only one process runs.
  const bool slurm = variable("WORLD_SIZE").empty();
  Launch launch{.size = number(slurm ? "SLURM_STEP_NUM_TASKS" : "WORLD_SIZE", 1, 1, 1 << 16)};
  launch.attempt = number("TORCHELASTIC_RESTART_COUNT", 0, 0, 1 << 20) + number("SLURM_RESTART_COUNT", 0, 0, 1 << 20);
  if (launch.size == 1) return launch;

  launch.rank = number(slurm ? "SLURM_PROCID" : "RANK", std::nullopt, 0, launch.size - 1);
  launch.local_rank = number(slurm ? "SLURM_LOCALID" : "LOCAL_RANK", 0, 0, launch.size - 1);
  launch.address = variable("MASTER_ADDR");
  if (launch.address.empty()) {
    reject("{} ranks were started, but MASTER_ADDR is not set; export the host name of the first node", launch.size);
  }
  launch.port = number("MASTER_PORT", 29500, 1, 65535);
  launch.launcher_has_store = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  return launch;
}

}  // namespace tvla
