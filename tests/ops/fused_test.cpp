// Each fused op against its plain definition, on widths that fill no vector.

#include "ops/fused.h"
#include "ops/norms.h"
#include "ops/packing.h"
#include "support/tiny_policy.h"

namespace tvla {
namespace {

using test::relative_error;

class Fused : public testing::TestWithParam<at::ScalarType> {
 protected:
  void SetUp() override {
    if (fused_ops(device_.type()) == nullptr) GTEST_SKIP() << "this build has no fused ops for " << device_;
  }

  Tensor random(const Shape& shape, at::ScalarType type = at::kFloat) {
    return starting_value({"", shape, Start::normal}, seed_++).to(device_, type);
  }

  // bf16 keeps 8 bits, and the two sides round at different places.
  static double tolerance() { return GetParam() == at::kFloat ? 1e-5 : 8e-3; }

  static void expect_same(const std::function<Tensor()>& op) {
    const Tensor plain = op();
    const c10::InferenceMode mode;
    const Tensor fused = op();
    EXPECT_EQ(fused.scalar_type(), plain.scalar_type());
    ASSERT_EQ(fused.sizes(), plain.sizes());
    EXPECT_LT(relative_error(fused, plain), tolerance());
  }

  at::Device device_ = find_device(test::TinyPolicy::device());
  std::uint64_t seed_ = 0;
};

TEST_P(Fused, NormsAndUpdates) {
  for (const std::int64_t width : {3, 16, 37, 2050}) {
    const Tensor x = random({12, width}) + 3;
    const Tensor update = random({12, width}, GetParam());
    const Tensors affine = random({2, width}).unbind();
    expect_same([&] { return layer_norm(x, affine[0], affine[1], GetParam()); });
    expect_same([&] { return add_update(x, update); });
    for (const Tensor& modulation : {random({1, width}), random({1, 3 * width}), random({4, 3 * width})}) {
      expect_same([&] { return rms_norm(x, modulation, GetParam()); });
      expect_same([&] { return add_update(x, update, modulation); });
    }
  }
}

TEST_P(Fused, Rotation) {
  for (const int head_dim : {2, 38, 256}) {
    const Tensor qkv = random({4, 8L * head_dim}, GetParam());
    const Rotation rotation(std::vector<std::int64_t>{-512, 0, 7, 4000}, head_dim, device_);
    expect_same([&] {
      const Heads heads = split_and_rotate(qkv, 4, 2, rotation);
      return at::cat({heads.queries, heads.own.keys, heads.own.values}, 1);
    });
  }
}

TEST_P(Fused, AttentionOverCachedPiecesWithCausalAndHiddenBlocks) {
  for (const Shape& kv : {Shape{1, 256}, Shape{2, 6}, Shape{4, 72}}) {
    const std::int64_t kv_heads = kv[0];
    const std::int64_t head_dim = kv[1];
    const auto piece = [&](std::int64_t tokens) {
      return KeyValues{random({tokens, kv_heads, head_dim}, GetParam()),
                       random({tokens, kv_heads, head_dim}, GetParam())};
    };
    const std::vector<KeyValues> pieces{piece(33), piece(9), piece(208)};
    const Tensor queries = random({208, 4, head_dim}, GetParam());
    const std::vector<AttentionBlock> blocks{{0, {0, 200}, {{0, 20}, {42, 200}}, true},
                                             {0, {200, 1}, {{33, 9}, {42, 200}, {242, 1}}},
                                             {1, {201, 7}, {{20, 13}, {243, 7}}}};
    expect_same([&] { return attention(queries, pieces, AttentionPlan(blocks)); });
  }
}

TEST_P(Fused, PackedLinearLayers) {
  const Precision precision = GetParam() == at::kFloat ? Precision::fp32 : Precision::bf16;
  for (const auto& [tokens, inputs, outputs] :
       {std::tuple(1L, 5L, 2L), {7, 130, 200}, {1100, 33, 256}, {10, 64, 4096}}) {
    const Tensor weight = random({outputs, inputs}, GetParam()) / std::sqrt(inputs);
    const Tensor bias = random({outputs});
    const Tensor x = random({tokens, inputs}, GetParam());
    for (const Activation activation : {Activation::none, Activation::gelu, Activation::geglu}) {
      expect_same([&] {
        return c10::InferenceMode::is_enabled()
                   ? pack_linear(weight, bias, precision, device_)->activated(x, activation)
                   : DenseLinear(weight, bias, GetParam()).activated(x, activation);
      });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, Fused, testing::Values(at::kFloat, at::kBFloat16));

}  // namespace
}  // namespace tvla
