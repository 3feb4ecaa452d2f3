#pragma once

#include "ops/ops.h"

namespace tvla {

/// Runs each op that the model calls on a backend and then as it is defined, on the same inputs. It answers with the
/// backend's result, or throws an Error that names the op. It waits for the device at every op.
std::unique_ptr<Ops> checked_ops(const Ops& backend, Precision precision);

/// The largest error of any row, as a share of that row's length plus the mean row's. NaN counts as infinite.
double worst_row_error(const Tensor& value, const Tensor& truth);

/// Throws the Error of a failed proof. `what` is the op or the graph.
[[noreturn]] void fail_proof(std::string_view what, double error);

}  // namespace tvla
