#pragma once

#include "core/job.h"
#include "eval/results.h"

namespace tvla {

/// `tvla eval`: scores `eval.bundle` (default `<output>/bundle`) offline on the job's dataset, and closed-loop if
/// there is an `eval.environment`. Writes `results.json` and `report.html` in `<output>/eval`.
Evaluation evaluate(const Job& job);

/// Rejects the settings that `evaluate` would, without needing the bundle or the dataset to exist yet.
void check_evaluation(const Job& job);

fs::path evaluation_report(const Job& job);

}  // namespace tvla
