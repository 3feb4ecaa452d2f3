#include "runtime/engine.h"
#include "train/toy.h"

namespace tvla::test {
namespace {

TEST(Training, OnTheTestDeviceGivesThePlainOpsGradientsAndLearns) {
  for (const std::string& kind : kHistoryKinds) {
    Toy toy("kind: " + kind);
    const std::vector<Batch> batches{toy.batch(0, 3)};
    toy.settings.fused = false;
    const Tensor plain = toy.gradients(batches);

    toy.settings.fused = true;
    toy.settings.recompute = true;
    toy.settings.device = find_device(test_device());
    EXPECT_LT(relative_error(toy.gradients(batches).cpu(), plain), 1e-3) << kind;

    toy.settings.compute_type = at::kBFloat16;
    const auto trainer = toy.trainer();
    const double before = trainer->measure(batches);
    for (int step = 0; step < 25; ++step) trainer->step(batches, 5e-3);
    EXPECT_LT(trainer->measure(batches), 0.7 * before) << kind;
  }
}

}  // namespace
}  // namespace tvla::test
