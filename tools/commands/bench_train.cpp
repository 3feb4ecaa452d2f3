#include "train/bench_train.h"

#include <iostream>

#include "command.h"

namespace tvla {
namespace {

struct Arguments {
  std::string workload = "A";
  std::string model;
  std::string device = "cpu";
  std::string precision = "auto";
  int steps = 5;

  Json run(const Overrides& overrides) const {
    std::cout.rdbuf(std::cerr.rdbuf());  // as in train.cpp
    const bool small = workload == "A";
    Overrides settings{small ? "model.horizon=10" : "model.horizon=50", "train.batch=8", "train.device=" + device,
                       "train.precision=" + precision};
    settings.insert(settings.end(), overrides.begin(), overrides.end());
    const std::string size = model.empty() ? (device == "cpu" ? "base" : "full") : model;
    return bench_train(Config::built_in("models/" + size, settings), small ? 2 : 3, small ? 20 : 200, steps);
  }
};

const Command kBenchTrain("bench train", "Time the training step, with random weights and samples", [](CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("--workload", arguments->workload, "A: 2 views, 20 tokens, chunk 10. B: 3 views, 200 tokens, chunk 50")
      ->check(CLI::IsMember({"A", "B"}));
  app.add_option("--model", arguments->model, "tiny, small, base or full; by default base on the CPU, full on a GPU");
  app.add_option("--device", arguments->device, "cpu, cuda or cuda:N");
  app.add_option("--precision", arguments->precision, "auto, fp32 or bf16");
  app.add_option("--steps", arguments->steps, "Steps to time")->check(CLI::Range(1, 100000))->capture_default_str();
  return [arguments](const Overrides& overrides) { return arguments->run(overrides); };
});

}  // namespace
}  // namespace tvla
