#pragma once

#include "core/config.h"
#include "tvla/policy.h"

namespace tvla {

inline constexpr Named<Precision> kPrecisions[] = {{"auto", Precision::automatic},
                                                   {"fp32", Precision::fp32},
                                                   {"bf16", Precision::bf16},
                                                   {"int8", Precision::int8},
                                                   {"fp8", Precision::fp8}};

}  // namespace tvla
