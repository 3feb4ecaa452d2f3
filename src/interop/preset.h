#pragma once

#include "bundle/policy_spec.h"
#include "interop/import.h"

namespace tvla {

/// openpi's guard against a zero range of quantiles.
inline constexpr double kOpenpiEpsilon = 1e-6;

/// The policy that `options.preset` describes, with these `sizes` and the statistics in `checkpoint`'s assets.
/// A preset is a policy.yaml whose normalisation may be `missing`, and whose key `assets` says where that is found.
PolicySpec read_preset(const fs::path& checkpoint, const ModelConfig& sizes, const ImportOptions& options);

}  // namespace tvla
