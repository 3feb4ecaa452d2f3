#include "model/objective.h"
#include "runtime/planning.h"
#include "support/tiny_policy.h"

namespace tvla {
namespace {

using test::largest_difference;
using test::TinyPolicy;

/// A model that wants gradients, and batches for it.
struct Trainee {
  explicit Trainee(const Overrides& overrides)
      : spec(TinyPolicy(overrides).spec), model(spec.model, spec.history->needs(), leaves) {}

  /// Slot i holds images `first` + 2 i and the next, and a prompt whose length differs from slot to slot.
  Prefix prefix(int slots, ImageId first = 0) const {
    Window window;
    for (int slot = 0; slot < slots; ++slot)
      window.emplace_back(Moment{{first + 2 * slot, first + 2 * slot + 1}, Prompt(2 + (slot + first) % 3, 5 + slot)});
    return spec.history->build(window, spec.model.vision.patches());
  }

  Batch batch(std::vector<Prefix> prefixes) const {
    std::int64_t readouts = 0;
    std::int64_t probes = 0;
    for (const Prefix& each : prefixes) {
      readouts += std::ssize(each.readouts);
      probes += std::ssize(each.probes);
    }
    // The same for every readout and probe, so that a readout's error does not depend on its place in the batch.
    const auto rows = [](const std::string& name, std::int64_t count, const Shape& shape) {
      Shape repeats(shape.size() + 1, 1);
      repeats[0] = count;
      return starting_value({name, shape, Start::normal}, 0).repeat(repeats);
    };
    return {std::move(prefixes),
            images,
            rows("actions", readouts, {6, 4}),
            at::ones({readouts, 6, 4}),
            rows("noise", readouts, {2, 6, 4}),
            rows("times", readouts, {2}).sigmoid(),
            probes > 0 ? rows("flow", probes, {9, 2}) * 0.05 : Tensor(),
            at::ones({probes, 9})};
  }

  Tensor error(const Prefix& one) const { return predict(model, batch({one})).squared_error; }

  Losses loss(const Batch& on, const Tensor& counts = {}) const {
    const FlowSettings& flow = spec.history->needs().flow;
    return losses(predict(model, on), on, counts.defined() ? counts : count_targets(on, flow), flow);
  }

  PolicySpec spec;
  test::Leaves leaves;
  Model model;
  Tensor images = starting_value({"images", {16, 12, 12, 3}, Start::normal}, 0);
};

TEST(Model, AtFullSizeHasPi05sParameterCount) {
  std::int64_t count = 0;
  for (const ParameterInfo& parameter : list_parameters({}, {})) count += c10::multiply_integers(parameter.shape);
  EXPECT_EQ(count, 3'353'433'872);
}

TEST(Model, TemporalFlowWithItsQueriesHiddenIsNoHistory) {
  const Trainee flow({"history.kind=temporal_flow"});
  const Trainee none({});
  Prefix prefix = flow.prefix(3);
  const Prefix single = none.spec.history->build({Moment{{4, 5}, prefix.segments[2].prompt}}, 9);
  EXPECT_GT(largest_difference(flow.error(prefix), none.error(single)), 1e-2);
  prefix.readouts[0].sees = {2};
  EXPECT_LT(largest_difference(flow.error(prefix), none.error(single)), 1e-4);
}

TEST(Model, TheFarFrameNeverChangesTheNearQuery) {
  const Trainee flow({"history.kind=temporal_flow"});
  const Prefix prefix = flow.prefix(3);
  const std::span prefixes(&prefix, 1);
  const std::vector<SegmentId> queries{{0, prefix.probes[0].query}, {0, prefix.probes[1].query}};
  const auto states = [&](const Tensor& images) {
    const auto segments = all_segments(prefixes);
    const Tensor used = images.index_select(0, index_tensor(images_of(prefixes, segments), at::kCPU));
    return flow.model.language.encode(prefixes, segments, flow.model.vision(used), {}, queries).outputs;
  };
  const Tensor other = flow.images.clone();
  other[0].neg_();
  EXPECT_EQ(largest_difference(states(flow.images)[0], states(other)[0]), 0);
  EXPECT_GT(largest_difference(states(flow.images)[1], states(other)[1]), 1e-3);
}

TEST(Model, EachUnitOfAStreamLearnsAsIfTheWindowEndedThere) {
  const Trainee every({"history.kind=stream"});
  const Trainee newest({"history.kind=stream", "history.supervise=newest"});
  const Tensor together = every.error(every.prefix(4));
  for (int units = 1; units <= 4; ++units)
    EXPECT_LT(largest_difference(together[units - 1], newest.error(newest.prefix(units))), 1e-4);
}

TEST(Model, TheLossesOfPartsAddUpToThatOfARaggedBatch) {
  const Trainee flow({"history.kind=temporal_flow"});
  const Prefix early =
      flow.spec.history->build({std::nullopt, Moment{{8, {}}, {}}, Moment{{9, {}}, {2, 3, 4, 5, 6}}}, 9);
  const Batch whole = flow.batch({flow.prefix(3), early});
  const Tensor counts = count_targets(whole, flow.spec.history->needs().flow);
  EXPECT_EQ(largest_difference(counts, at::tensor({96, 18, 9})), 0);
  EXPECT_LT(largest_difference(flow.loss(whole).total, flow.loss(flow.batch({flow.prefix(3)}), counts).total +
                                                           flow.loss(flow.batch({early}), counts).total),
            1e-5);
}

TEST(Model, MaskedTargetsCarryNoLossAndTheMeanIsOverTheRest) {
  const Trainee flow({"history.kind=temporal_flow", "history.huber_delta=1"});
  Batch batch = flow.batch({flow.prefix(3)});
  batch.action_mask.narrow(1, 2, 4).zero_();
  batch.flow_mask.narrow(1, 1, 8).zero_();
  batch.flow.narrow(1, 1, 8).fill_(1e6);
  const Prediction prediction = predict(flow.model, batch);
  const Losses loss = flow.loss(batch);
  EXPECT_LT(largest_difference(loss.action, prediction.squared_error.narrow(2, 0, 2).mean()), 1e-5);
  EXPECT_LT(largest_difference(loss.flow, at::huber_loss(prediction.flow.select(1, 0), batch.flow.select(1, 0))), 1e-6);
}

TEST(Model, EveryParameterThatCanMatterGetsAGradient) {
  for (const auto& [kind, slots] : std::map<std::string, int>{{"none", 1}, {"stream", 3}, {"temporal_flow", 3}}) {
    const Trainee trainee({"history.kind=" + kind});
    trainee.loss(trainee.batch({trainee.prefix(slots)})).total.backward();
    for (const auto& [name, parameter] : trainee.leaves.by_name) {
      // Only the flow decoders read the language model's last layer beyond its keys and values.
      const bool after_last_keys = name == "language.norm.weight" ||
                                   (name.starts_with("language.layers.2.") && name.find("qkv") == std::string::npos &&
                                    name.find("attention_norm") == std::string::npos);
      const bool has_gradient = parameter.grad().defined() && parameter.grad().abs().max().item<float>() > 0;
      EXPECT_EQ(has_gradient, kind == "temporal_flow" || !after_last_keys) << kind << ": " << name;
    }
  }
}

TEST(Model, FlowTimesFollowBetaOfOneAndAHalf) {
  RandomEngine random(3);
  std::vector<double> times(20000);
  std::ranges::generate(times, [&] { return draw_flow_time(random); });
  EXPECT_NEAR(at::tensor(times).mean().item<double>(), 0.6, 0.01);
  EXPECT_GE(std::ranges::min(times), 0.001);
}

TEST(Stream, DrawsIndependentGapsInsideTheEpisode) {
  const auto history = TinyPolicy({"history.kind=stream"}).spec.history;
  RandomEngine random(1);
  std::set<std::pair<int, int>> neighbouring_gaps;
  for (int draw = 0; draw < 2000; ++draw) {
    const int frame = draw % 60;
    const auto window = history->draw_window(frame, 60, random);
    EXPECT_THAT(window,
                testing::AllOf(testing::Contains(frame), testing::SizeIs(testing::Le(5)),
                               testing::Each(testing::Optional(testing::AllOf(testing::Ge(0), testing::Lt(60))))));
    if (window.size() >= 3) neighbouring_gaps.emplace(*window[1] - *window[0], *window[2] - *window[1]);
  }
  EXPECT_EQ(neighbouring_gaps.size(), 25);
  EXPECT_EQ(*neighbouring_gaps.begin(), std::pair(3, 3));
  EXPECT_EQ(*neighbouring_gaps.rbegin(), std::pair(7, 7));
}

TEST(HistorySettings, OfAnotherKindAreRefused) {
  EXPECT_THAT(test::rejection([] { TinyPolicy({"history.kind=stream", "history.offsets=[4]"}); }),
              testing::HasSubstr("`history.offsets` is not a setting, or does not apply"));
  EXPECT_THAT(test::rejection([] { TinyPolicy({"history.kind=temporal_flow", "history.offsets=[15, 8]"}); }),
              testing::HasSubstr("rising"));
}

}  // namespace
}  // namespace tvla
