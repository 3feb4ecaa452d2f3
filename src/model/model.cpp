#include "model/model.h"

namespace tvla {
namespace {

class Lister final : public ParameterSource {
 public:
  at::ScalarType activation_type() const override { return at::kFloat; }
  Tensor tensor(const ParameterInfo& info) override {
    asked_for.push_back(info);
    return {};
  }

  std::vector<ParameterInfo> asked_for;
};

}  // namespace

Model::Model(const ModelConfig& sizes, const HistoryNeeds& history, ParameterSource& source)
    : config(sizes),
      vision(sizes.vision, sizes.language.width, {source, "vision"}),
      language(sizes, history, source),
      expert(sizes, {source, "expert"}) {
  for (std::size_t interval = 0; interval < history.flow.intervals.size(); ++interval) {
    flow_decoders.emplace_back(sizes.language.width, history.flow.decoder_width,
                               Scope(source, "history.decoders") / std::to_string(interval));
  }
}

std::vector<ParameterInfo> list_parameters(const ModelConfig& sizes, const HistoryNeeds& history) {
  Lister lister;
  const Model model(sizes, history, lister);
  return lister.asked_for;
}

}  // namespace tvla
