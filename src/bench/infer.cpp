#include "bench/infer.h"

#include <ATen/DeviceAccelerator.h>
#include <sys/resource.h>

#include <chrono>

#include "bench/random_weights.h"
#include "bench/stage_times.h"
#include "core/errors.h"
#include "core/image.h"
#include "core/progress.h"
#include "runtime/engine.h"
#include "train/vocabulary.h"
#include "tvla/rollout.h"

namespace tvla {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kWord = "a";

struct Workload {
  int views;
  int prompt_tokens;
  int horizon;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(const std::vector<double>& values, double fraction) {
  return at::quantile(at::tensor(values), fraction).item<double>();
}

Workload workload_of(const InferBenchmark& benchmark) {
  if (benchmark.workload != "A" && benchmark.workload != "B")
    reject("there is no workload `{}`; use A or B", benchmark.workload);
  const Workload standard = benchmark.workload == "A" ? Workload{2, 20, 10} : Workload{3, 200, 50};
  return {benchmark.views.value_or(standard.views), benchmark.prompt_tokens.value_or(standard.prompt_tokens),
          standard.horizon};
}

PolicySpec random_spec(const Workload& workload, const Overrides& overrides) {
  constexpr int kJoints = 7;
  PolicySpec spec{.model = {.horizon = workload.horizon}, .fps = 30, .replan = 5, .origin = "random weights"};
  for (int view = 0; view < workload.views; ++view) spec.cameras.push_back({fmt::format("view{}", view)});
  spec.history = read_history(Config::parse(""), spec.camera_names());
  spec.prompt = {.state = false, .max_tokens = workload.prompt_tokens};
  for (int joint = 0; joint < kJoints; ++joint)
    spec.space.actions.push_back({fmt::format("joint{}", joint), Quantity::joint_position, "rad"});
  return spec.with(overrides);
}

Policy load(const InferBenchmark& benchmark, const PolicyOptions& options) {
  if (!benchmark.bundle.empty()) return Policy(benchmark.bundle, options);
  const PolicySpec spec = random_spec(workload_of(benchmark), options.settings);

  const Tokenizer tokenizer(learn_vocabulary({std::string(kWord)}), "the benchmark's tokenizer");
  const auto value = [&](const ParameterInfo& parameter) { return random_weight(parameter, spec.model); };
  if (!benchmark.save.empty()) write_bundle(benchmark.save, spec, tokenizer, value, DataType::bf16);
  return Policy(std::make_shared<const Engine>(spec, tokenizer, WeightStore{value, {}}, options));
}

// As long as the workload's prompt, or as near as the policy's own limit and its state allow.
std::string instruction_for(const Engine& engine, int tokens) {
  const std::vector<double> state(engine.info.state.size(), 0.5);
  const auto length = [&](const std::string& text) {
    return std::ssize(engine.tokenizer.prompt(text, state, engine.spec.prompt));
  };
  std::string instruction(kWord);
  while (length(fmt::format("{} {}", instruction, kWord)) <= std::min(tokens, engine.spec.prompt.max_tokens))
    instruction += fmt::format(" {}", kWord);
  return instruction;
}

at::CachingDeviceAllocator::DeviceStats memory_of(const Engine& engine) {
  return engine.device.is_cpu() ? at::CachingDeviceAllocator::DeviceStats()
                                : at::accelerator::getDeviceStats(engine.device.index());
}

struct Calls {
  std::vector<double> call_ms;
  std::vector<double> prepare_ms;
  std::vector<double> actions;
  std::int64_t prompt_tokens = 0;
};

Calls run_calls(const Policy& policy, const InferBenchmark& benchmark) {
  const PolicyInfo& info = policy.info();
  const Engine& engine = *policy.engine();
  RandomEngine random(0);
  std::vector<Image> frames(info.cameras.size() + 1, Image(640, 480));
  for (Image& frame : frames) std::ranges::generate(frame.pixels, [&] { return static_cast<std::uint8_t>(random()); });

  const std::string instruction = instruction_for(engine, workload_of(benchmark).prompt_tokens);
  Observation observation{.state = std::vector<double>(info.state.size())};
  Calls calls{.prompt_tokens = std::ssize(engine.tokenizer.prompt(
                  instruction, engine.spec.space.encode_state(observation.state), engine.spec.prompt))};
  Rollout rollout(policy, {.background = false});
  rollout.reset(instruction);
  Progress progress("timing", benchmark.repeats + 1);
  for (int frame = 0; std::ssize(calls.call_ms) <= benchmark.repeats; ++frame) {
    observation.time = frame / (info.fps > 0 ? info.fps : 1);
    observation.images.clear();
    for (std::size_t i = 0; i < info.cameras.size(); ++i)
      observation.images.push_back({info.cameras[i].name, frames[(frame + i) % frames.size()].view()});
    if (frame < info.history_frames || (frame - info.history_frames) % info.replan != 0) {
      rollout.observe(observation);
      continue;
    }
    rollout.expect_call_at(observation.time);
    const auto idle = Clock::now();
    while (benchmark.prepare && rollout.prepare()) {
    }
    if (!engine.device.is_cpu()) at::accelerator::synchronizeDevice(engine.device.index());
    calls.prepare_ms.push_back(milliseconds_since(idle));
    const auto start = Clock::now();
    const ActionChunk chunk = rollout.act(observation);
    calls.call_ms.push_back(milliseconds_since(start));
    calls.actions.insert(calls.actions.end(), chunk.values.begin(), chunk.values.end());
    progress.advance();
  }
  return calls;
}

double peak_memory_gb() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e9;
}

}  // namespace

Json benchmark_inference(const InferBenchmark& benchmark) {
  const auto start = Clock::now();
  std::optional<Policy> policy = load(benchmark, benchmark.policy);
  const double load_ms = milliseconds_since(start);
  const std::int64_t allocations_at_load = memory_of(*policy->engine()).num_device_alloc;
  const Calls calls = run_calls(*policy, benchmark);
  const std::vector<double> warm(calls.call_ms.begin() + 1, calls.call_ms.end());
  Json result = {{"device", policy->engine()->device.str()},
                 {"precision", name_of(policy->precision(), kPrecisions)},
                 {"threads", policy->engine()->threads},
                 {"history", policy->info().history},
                 {"views", policy->info().cameras.size()},
                 {"prompt_tokens", calls.prompt_tokens},
                 {"horizon", policy->info().horizon},
                 {"median_ms", quantile(warm, 0.5)},
                 {"min_ms", quantile(warm, 0)},
                 {"p99_ms", quantile(warm, 0.99)},
                 {"first_call_ms", calls.call_ms.front()},
                 {"between_calls_ms", quantile({calls.prepare_ms.begin() + 1, calls.prepare_ms.end()}, 0.5)},
                 {"load_s", load_ms / 1000},
                 {"peak_memory_gb", peak_memory_gb()}};
  if (const Engine& engine = *policy->engine(); !engine.device.is_cpu()) {
    result["device_allocations"] = memory_of(engine).num_device_alloc - allocations_at_load;
    result["peak_device_memory_gb"] = static_cast<double>(memory_of(engine).reserved_bytes[0].peak) / 1e9;
  }
  if (benchmark.stages)
    result.update(time_stages(*policy->engine(), static_cast<int>(calls.prompt_tokens), benchmark.repeats));
  if (!benchmark.error) return result;

  policy.reset();
  PolicyOptions exact = benchmark.policy;
  exact.precision = Precision::fp32;
  const Tensor truth = at::tensor(run_calls(load(benchmark, exact), benchmark).actions);
  result["relative_rms_error"] = ((at::tensor(calls.actions) - truth).norm() / truth.norm()).item<double>();
  return result;
}

}  // namespace tvla
