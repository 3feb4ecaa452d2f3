#include "train/kernels.h"

namespace tvla {
namespace {

constinit const FusedOps* cpu_ops = nullptr;

}  // namespace

TrainingBackend::TrainingBackend(const FusedOps& ops) { cpu_ops = &ops; }

const FusedOps* training_ops(at::Device device) { return device.is_cpu() ? cpu_ops : nullptr; }

}  // namespace tvla
