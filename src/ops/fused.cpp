#include "ops/fused.h"

namespace tvla {
namespace {

constinit std::array<const FusedOps*, at::COMPILE_TIME_MAX_DEVICE_TYPES> backends{};

}  // namespace

FusedBackend::FusedBackend(at::DeviceType device, const FusedOps& ops) {
  backends[static_cast<std::size_t>(device)] = &ops;
}

const FusedOps*& differentiable_ops() {
  thread_local const FusedOps* chosen = nullptr;
  return chosen;
}

const FusedOps* fused_ops(at::DeviceType device) { return backends[static_cast<std::size_t>(device)]; }

}  // namespace tvla
