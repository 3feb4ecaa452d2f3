#include "train/muon.h"

namespace tvla {
namespace {

constexpr std::int64_t kLargestGroup = 1 << 24;  // elements
constexpr int kIterations = 5;
constexpr double kAdamRms = 0.2;

}  // namespace

Tensor orthogonalize(const Tensor& matrices, at::ScalarType compute_type) {
  Tensor x = (matrices / (at::linalg_vector_norm(matrices, 2, {1, 2}, true) + 1e-7)).to(compute_type);
  for (int iteration = 0; iteration < kIterations; ++iteration) {  // Jordan's quintic
    const Tensor gram = at::bmm(x, x.mT());
    x = at::baddbmm(x, at::baddbmm(gram, gram, gram, -4.7750, 2.0315), x, 3.4445);
  }
  return x;
}

Muon::Muon(std::span<const Matrix> matrices, at::ScalarType compute_type) : compute_type_(compute_type) {
  const auto wide = [](const Tensor& matrix) { return matrix.size(0) > matrix.size(1) ? matrix.t() : matrix; };
  for (const Matrix& matrix : matrices) {
    const Tensor value = wide(matrix.value);
    const auto fitting = std::ranges::find_if(groups_, [&](const Group& group) {
      return group.values[0].sizes() == value.sizes() && std::ssize(group.values) * value.numel() < kLargestGroup;
    });
    Group& group = fitting != groups_.end() ? *fitting : groups_.emplace_back();
    group.values.push_back(value);
    group.directions.push_back(wide(matrix.direction));
  }
}

void Muon::step(double rate) const {
  for (const Group& group : groups_) {
    const Tensor updates = orthogonalize(at::stack(group.directions), compute_type_).to(at::kFloat);
    at::_foreach_add_(group.values, updates.unbind(), -rate * kAdamRms * std::sqrt(updates.size(2)));
  }
}

}  // namespace tvla
