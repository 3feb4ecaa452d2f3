#pragma once

#include "ops/linear.h"
#include "ops/rotary.h"
#include "tvla/policy.h"

namespace tvla {

/// Faster equivalents of the plain ops, for one kind of device. A backend's run only under InferenceMode, so they need
/// no gradient. Removing a backend costs time, never a feature of fp32 or bf16.
class FusedOps {
 public:
  virtual ~FusedOps() = default;

  virtual Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, at::ScalarType type) const = 0;
  virtual Tensor rms_norm(const Tensor& x, const Tensor& modulation, at::ScalarType type) const = 0;
  virtual Tensor add_update(const Tensor& x, const Tensor& update, const Tensor& modulation) const = 0;
  virtual Tensor activate(const Tensor& x, Activation activation) const = 0;
  virtual Heads split_and_rotate(const Tensor& qkv, int heads, int kv_heads, const Rotation& rotation) const = 0;
  virtual Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces,
                           const AttentionPlan& plan) const = 0;

  /// Whether the hardware computes in `precision` natively.
  virtual bool has(Precision precision) const = 0;
  /// For a precision that it has. The layer answers in `type`.
  virtual std::unique_ptr<Linear> pack(const Tensor& weight, const Tensor& bias, Precision precision,
                                       at::ScalarType type) const = 0;
};

/// Null if this build has none for the device.
const FusedOps*& fused_ops(at::DeviceType device);

/// The ops with gradients that training has chosen for this thread; null elsewhere.
const FusedOps*& differentiable_ops();

/// Null unless an op on `x` may use them now.
inline const FusedOps* fused_for(const Tensor& x) {
  return c10::InferenceMode::is_enabled() ? fused_ops(x.device().type()) : differentiable_ops();
}

/// Defining one at namespace scope adds a backend, so the build picks backends by the folders that it compiles.
struct FusedBackend {
  FusedBackend(at::DeviceType device, const FusedOps& ops) { fused_ops(device) = &ops; }
};

}  // namespace tvla
