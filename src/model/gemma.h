#pragma once

#include "model/context.h"
#include "model/layer_runner.h"
#include "model/model_config.h"
#include "model/parameters.h"
#include "ops/rotary.h"

namespace tvla {

/// One segment of a pass through the backbone.
struct NewSegment {
  SegmentId id;
  std::int64_t length = 0;
  std::int64_t position = 0;
  std::span<const int> sees;  ///< Segments of the same sample: in the context, or earlier in this pass.
  bool causal = false;
};

/// Where a pass's tokens sit and what they attend to.
struct Layout {
  Layout(std::span<const NewSegment> segments, const Context& context, const LanguageConfig& heads, at::Device device);
  /// Of a fixed shape, whatever its tensors come to hold.
  Layout(Rotation turns, Tensor bias, Tensor key_slots);

  std::vector<Rows> rows;  ///< Of each segment among the new tokens.
  Rotation rotation;
  AttentionPlan plan;
  /// If defined, the context is one piece with room in it, and each token's key and value are written to this row.
  Tensor slots;
};

/// Gemma's layers. The language model and the action expert are one of these each, and attend together.
class Gemma {
 public:
  /// `last_use` is that of the last layer's weights after its keys and values.
  Gemma(const LanguageConfig& heads, int width, int mlp, LinearUse last_use, const Scope& scope);

  /// The backbone's one forward function: new tokens [tokens, width], against the keys and values in `context`.
  ///
  /// `modulations` are those of the two norms of each layer and of the final norm, as `rms_norm` takes them.
  /// Final states are computed for `output_rows` only, so with none the last layer stops at its keys and values.
  Encoding forward(const Tensor& tokens, std::span<const Tensor> modulations,
                   const std::shared_ptr<const Layout>& layout, const Context& context,
                   std::span<const Rows> output_rows, const LayerRunner& runner) const;

 private:
  struct Layer {
    std::unique_ptr<Linear> qkv;
    std::unique_ptr<Linear> out;
    std::unique_ptr<Linear> gate_up;
    std::unique_ptr<Linear> down;
  };

  Tensors forward(const Layer& layer, const Tensors& inputs, const Layout& layout,
                  const std::optional<std::vector<Rows>>& kept) const;

  LanguageConfig heads_;
  at::ScalarType type_;
  std::vector<Layer> layers_;
};

}  // namespace tvla
