#include "ops/ops.h"

namespace tvla {
namespace {

thread_local const Ops* chosen_ops = nullptr;

}  // namespace

std::unique_ptr<Linear> Ops::pack(const Tensor& /*weight*/, const Tensor& /*bias*/, Precision /*precision*/,
                                  at::ScalarType /*type*/, Tokens /*tokens*/) const {
  return nullptr;
}

const Ops& plain_ops() {
  static const Ops plain;
  return plain;
}

const Ops*& fused_ops(at::DeviceType device) {
  static std::array<const Ops*, at::COMPILE_TIME_MAX_DEVICE_TYPES> backends{};
  return backends[static_cast<std::size_t>(device)];
}

const Ops& acting_ops(at::Device device) {
  const Ops* const fused = fused_ops(device.type());
  return fused != nullptr && fused->runs_on(device) ? *fused : plain_ops();
}

const Ops& ops_for(at::Device device) {
  if (chosen_ops != nullptr) return *chosen_ops;
  return c10::InferenceMode::is_enabled() ? acting_ops(device) : plain_ops();
}

OpsScope::OpsScope(const Ops& ops) : previous_(std::exchange(chosen_ops, &ops)) {}

OpsScope::~OpsScope() { chosen_ops = previous_; }

}  // namespace tvla
