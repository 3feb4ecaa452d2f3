#include "ops/checked_ops.h"

#include "core/errors.h"

namespace tvla {
namespace {

// The two sides round at different places. In FP8 that moves some values by a whole step, which is up to an eighth.
// A wrong kernel leaves a row with an error near 1.
double tolerance_of(Precision precision) {
  if (precision == Precision::fp32) return 2e-3;  // a host may have let cuBLAS use TF32
  return precision == Precision::fp8 ? 0.2 : 0.05;
}

class CheckedOps final : public Ops {
 public:
  CheckedOps(const Ops& backend, Precision precision) : backend_(&backend), tolerance_(tolerance_of(precision)) {}

  Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces, const AttentionPlan& plan) const override {
    return check("attention", [&](const Ops& ops) { return Tensors{ops.attention(queries, pieces, plan)}; })[0];
  }

  Tensor euler_step(const Tensor& x, const Tensor& velocity, const EulerStep& step) const override {
    return check("euler_step", [&](const Ops& ops) { return Tensors{ops.euler_step(x, velocity, step)}; })[0];
  }

  Tensor resample(const Tensor& bytes, const Resampling& resampling) const override {
    return check("resample", [&](const Ops& ops) { return Tensors{ops.resample(bytes, resampling)}; })[0];
  }

  Tensor normalize(Residual& x, const Norm& norm) const override {
    return check_reading("normalize", x,
                         [&](const Ops& ops, Residual& copy) { return Tensors{ops.normalize(copy, norm)}; })[0];
  }

  Tensor project(Residual& x, const Norm& norm, const Linear& linear) const override {
    return check_reading("project", x,
                         [&](const Ops& ops, Residual& copy) { return Tensors{ops.project(copy, norm, linear)}; })[0];
  }

  Heads project_heads(Residual& x, const Norm& norm, const Linear& qkv, int heads, int kv_heads,
                      const Rotation& rotation) const override {
    const Tensors parts = check_reading("project_heads", x, [&](const Ops& ops, Residual& copy) {
      const Heads split = ops.project_heads(copy, norm, qkv, heads, kv_heads, rotation);
      return Tensors{split.queries, split.own.keys, split.own.values};
    });
    return {parts[0], {parts[1], parts[2]}};
  }

  void add_projection(Residual& x, const Tensor& input, const Linear& linear, const Tensor& modulation) const override {
    check_updating("add_projection", x,
                   [&](const Ops& ops, Residual& copy) { ops.add_projection(copy, input, linear, modulation); });
  }

  void add_mlp(Residual& x, const Norm& norm, const Mlp& mlp) const override {
    check_updating("add_mlp", x, [&](const Ops& ops, Residual& copy) { ops.add_mlp(copy, norm, mlp); });
  }

 private:
  static Tensor plain_sum(const Residual& x) {
    const OpsScope scope(plain_ops());
    return x.sum();
  }

  Tensors check(std::string_view name, const std::function<Tensors(const Ops&)>& op) const {
    const auto run_on = [&](const Ops& ops) {
      const OpsScope scope(ops);
      return op(ops);
    };
    const Tensors expected = run_on(plain_ops());
    Tensors results = run_on(*backend_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double error = worst_row_error(results[i], expected[i]);
      // Where the definition itself is not finite the weights are at fault, which the first call reports.
      if (error > tolerance_ && all_finite(expected[i])) fail_proof(fmt::format("op `{}`", name), error);
    }
    return results;
  }

  // In both of these the backend runs last, so `x` is left as it made it.
  Tensors check_reading(std::string_view name, Residual& x,
                        const std::function<Tensors(const Ops&, Residual&)>& op) const {
    return check(name, [&, before = x](const Ops& ops) {
      x = before;
      Tensors results = op(ops, x);
      results.push_back(x.tokens);
      return results;
    });
  }

  // The change is compared, because it may be small beside the stream.
  void check_updating(std::string_view name, Residual& x, const std::function<void(const Ops&, Residual&)>& op) const {
    check(name, [&, before = x, start = plain_sum(x)](const Ops& ops) {
      x = before;
      op(ops, x);
      return Tensors{plain_sum(x) - start};
    });
  }

  const Ops* backend_;
  double tolerance_;
};

}  // namespace

std::unique_ptr<Ops> checked_ops(const Ops& backend, Precision precision) {
  return std::make_unique<CheckedOps>(backend, precision);
}

double worst_row_error(const Tensor& value, const Tensor& truth) {
  constexpr double kTiny = 1e-20;  // so that two rows of zeros agree
  const auto lengths = [](const Tensor& rows) { return at::linalg_vector_norm(rows, 2, {-1}); };
  const Tensor exact = truth.to(at::kFloat);
  const Tensor sizes = lengths(exact);
  const auto error = (lengths(value - exact) / (sizes + sizes.mean() + kTiny)).max().item<double>();
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

void fail_proof(std::string_view what, double error) {
  fail(
      "on this device, tvla's {} differs from its definition by {:.2g} of a row's size; please report that, and run "
      "without tvla's kernels meanwhile (--no-fused, or `PolicyOptions::fused = false`)",
      what, error);
}

}  // namespace tvla
