#include "ops/fused.h"

namespace tvla {

const FusedOps*& differentiable_ops() {
  thread_local const FusedOps* chosen = nullptr;
  return chosen;
}

const FusedOps*& fused_ops(at::DeviceType device) {
  static std::array<const FusedOps*, at::COMPILE_TIME_MAX_DEVICE_TYPES> backends{};
  return backends[static_cast<std::size_t>(device)];
}

}  // namespace tvla
