#pragma once

#include "ops/linear.h"
#include "ops/rotary.h"

// The steps of a transformer layer that read or update its residual stream, each with its products.
namespace tvla {

/// The residual stream. A backend may leave the latest update pending, and add it in the kernel of the next norm.
struct Residual {
  Tensor tokens;      ///< float32 [tokens, width]
  Tensor update;      ///< If one is pending: [terms, tokens, width], of which the sum counts.
  Tensor modulation;  ///< Of that update, as `add_update` takes it.

  /// The tokens, with any pending update added.
  Tensor sum() const;
};

/// A layer norm if it has a bias, and otherwise an RMS norm; see ops/norms.h.
struct Norm {
  Tensor scale;  ///< The layer norm's weight, or the RMS norm's modulation.
  Tensor bias;
  at::ScalarType type = at::kFloat;  ///< Of its result.

  /// What gates the update that is made from this norm's result.
  Tensor modulation() const { return bias.defined() ? Tensor() : scale; }
};

struct Mlp {
  std::unique_ptr<Linear> up;
  Activation activation = Activation::gelu;
  std::unique_ptr<Linear> down;
};

// The first three leave `x` with no update pending.

Tensor normalize(Residual& x, const Norm& norm);

/// linear(norm(x))
Tensor project(Residual& x, const Norm& norm, const Linear& linear);

/// split_and_rotate(qkv(norm(x)))
Heads project_heads(Residual& x, const Norm& norm, const Linear& qkv, int heads, int kv_heads,
                    const Rotation& rotation);

/// x += gate linear(input)
void add_projection(Residual& x, const Tensor& input, const Linear& linear, const Tensor& modulation = {});

/// x += gate down(activation(up(norm(x))))
void add_mlp(Residual& x, const Norm& norm, const Mlp& mlp);

}  // namespace tvla
