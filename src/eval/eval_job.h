#pragma once

#include "core/job.h"
#include "eval/results.h"

namespace tvla {

/// `tvla eval`: scores `eval.bundle` (default `<output>/bundle`) offline on the job's dataset, and closed-loop if
/// there is an `eval.environment`. Writes `results.json` and `report.html` in `<output>/eval`.
Evaluation evaluate(const Job& job);

}  // namespace tvla
