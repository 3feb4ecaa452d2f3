#pragma once

#include "model/layer_runner.h"
#include "model/model_config.h"
#include "model/parameters.h"

namespace tvla {

/// The vision encoder and its projection into the language model. Each image is encoded alone.
class Siglip {
 public:
  Siglip(const VisionConfig& config, int output_width, const Scope& scope);

  /// [images, size, size, 3] in [-1, 1] to [images, patches, output width].
  Tensor operator()(const Tensor& images, const LayerRunner& runner = {}) const;

 private:
  struct Layer {
    Norm attention_norm;
    std::unique_ptr<Linear> qkv;
    std::unique_ptr<Linear> out;
    Norm mlp_norm;
    Mlp mlp;
  };

  Residual forward(const Layer& layer, Residual x, const AttentionPlan& plan) const;

  VisionConfig config_;
  std::unique_ptr<Linear> patch_;
  Tensor positions_;
  std::vector<Layer> layers_;
  Norm norm_;
  std::unique_ptr<Linear> projector_;
};

}  // namespace tvla
