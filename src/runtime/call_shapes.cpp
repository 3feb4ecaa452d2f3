#include "runtime/call_shapes.h"

#include <bit>

#include "ops/attention.h"

namespace tvla {
namespace {

constexpr int kPromptStep = 64;  // tokens
constexpr std::int64_t kContextsPerOctave = 8;

Bucket bucket_for(std::int64_t tokens, std::int64_t context) {
  const auto octave = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(context)));
  const std::int64_t step = std::max(AttentionPlan::kKeysPerWord, octave / kContextsPerOctave);
  return {tokens, (context + step - 1) / step * step};
}

int past_slots(const History& history) { return static_cast<int>(history.offsets(history.needs().reach).size()); }

}  // namespace

CallShape call_shape(const PolicySpec& spec, int cameras, int prompt_tokens, int past) {
  const int slots = past_slots(*spec.history);
  Window window(slots + 1);
  for (int slot = std::max(0, slots - past); slot <= slots; ++slot) {
    Moment& moment =
        window[slot].emplace(Moment{std::vector<std::optional<ImageId>>(spec.cameras.size()), Prompt(prompt_tokens)});
    std::fill_n(moment.images.begin(), cameras, slot);
    if (const std::optional<int> only = spec.history->needs().only_camera; only && slot < slots)
      moment.images[*only] = slot;
  }
  const int patches = spec.model.vision.patches();
  CallShape call{spec.history->build(window, patches)};
  call.past_segments = count_past_segments(call.prefix, window);
  for (int index = 0; const Segment& segment : call.prefix.segments)
    (index++ < call.past_segments ? call.past_tokens : call.present_tokens) += segment.length(patches);
  return call;
}

Buckets::Buckets(const PolicySpec& spec) {
  const auto optional = static_cast<int>(std::ranges::count(spec.cameras, true, &CameraSpec::optional));
  const auto all = static_cast<int>(spec.cameras.size());
  for (int cameras = std::max(1, all - optional); cameras <= all; ++cameras) {
    for (int prompt = spec.prompt.max_tokens; prompt > 0; prompt -= kPromptStep) {
      for (int past = 0; past <= past_slots(*spec.history); ++past) {
        const CallShape call = call_shape(spec, cameras, prompt, past);
        std::int64_t context = 0;
        for (const Segment& segment : std::span(call.prefix.segments).first(call.past_segments)) {
          const std::int64_t tokens = segment.length(spec.model.vision.patches());
          language.insert(bucket_for(tokens, std::exchange(context, context + tokens)));
        }
        language.insert(bucket_for(call.present_tokens, call.past_tokens));
        expert.insert(bucket_for(spec.model.horizon, call.past_tokens + call.present_tokens));
      }
    }
  }
}

Bucket Buckets::largest() const {
  Bucket largest;
  for (const std::set<Bucket>* stage : {&language, &expert}) {
    for (const auto& [tokens, context] : *stage)
      largest = {std::max(largest.tokens, tokens), std::max(largest.context, context)};
  }
  return largest;
}

}  // namespace tvla
