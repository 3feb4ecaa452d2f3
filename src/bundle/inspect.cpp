#include "bundle/inspect.h"

#include "bundle/bundle.h"
#include "core/errors.h"

namespace tvla {

Json inspect_bundle(const fs::path& folder, const Overrides& overrides) {
  const Bundle bundle = Bundle::open(folder, overrides);
  std::int64_t parameters = 0;
  for (const auto& [name, array] : bundle.weights.arrays()) {
    const Tensor value = mapped_tensor(bundle.weights, name);
    if (!all_finite(value)) reject("{}: tensor `{}` holds NaN or infinity", bundle.weights.source(), name);
    parameters += value.numel();
    bundle.weights.release(array);
  }
  Json description = {{"parameters", parameters}};
  description.update(bundle.spec.to_json());
  for (const char* key : {"state", "actions"}) {
    description[fmt::format("{}_normalization", key)] = description[key]["normalization"]["method"];
    description[key] = Json(description[key]["dimensions"]);
  }
  return description;
}

}  // namespace tvla
