// Plain pi0.5: the actions see one unit of images and prompt.

#include "model/history.h"

namespace tvla {
namespace {

class NoHistory final : public History {
 public:
  std::vector<int> offsets(std::int64_t /*elapsed*/) const override { return {}; }

  Prefix build(const Window& window, int patches) const override {
    const Segment unit = unit_of(*window.back());
    return {.segments = {unit}, .readouts = {{.moment = 0, .position = unit.length(patches), .sees = {0}}}};
  }
};

const HistoryKind kNone("none",
                        [](const Config&, std::span<const std::string>) { return std::make_unique<NoHistory>(); });

}  // namespace
}  // namespace tvla
