#include "interop/shape_check.h"

#include <algorithm>
#include <cctype>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr std::int64_t kMaxSide = 1 << 24;

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 4;
  std::string text = fmt::format("`{}`", fmt::join(std::span(names).first(std::min(names.size(), kShown)), "`, `"));
  if (names.size() > kShown) text += fmt::format(" and {} more", names.size() - kShown);
  return text;
}

}  // namespace

ShapeCheck::ShapeCheck(std::string source, const std::map<std::string, ArrayInfo>& found, const ShapePatterns& patterns)
    : source_(std::move(source)) {
  check_names(found, patterns);
  for (const auto& [name, pattern] : patterns) check_shape(found.at(name), pattern);
}

void ShapeCheck::check_names(const std::map<std::string, ArrayInfo>& found, const ShapePatterns& patterns) const {
  std::vector<std::string> missing;
  std::vector<std::string> unknown;
  for (const auto& [name, pattern] : patterns) {
    if (!found.contains(name)) missing.push_back(name);
  }
  for (const auto& [name, tensor] : found) {
    if (!patterns.contains(name)) unknown.push_back(tensor.name);
  }
  if (std::ranges::any_of(missing, [](const std::string& name) { return name.starts_with("time_mlp_in"); }) &&
      std::ranges::any_of(unknown, [](const std::string& name) { return name.find("state_proj") != name.npos; })) {
    reject("{} holds a pi0 model (it has `state_proj`); tvla reads pi0.5 only", source_);
  }
  std::vector<std::string> problems;
  if (!missing.empty()) problems.push_back("lacks " + listed(missing));
  if (!unknown.empty()) problems.push_back("has " + listed(unknown) + ", which pi0.5 has no place for");
  if (!problems.empty()) {
    reject("{} {}. tvla neither makes up nor drops a weight; import the complete, unmodified checkpoint", source_,
           fmt::join(problems, ", and "));
  }
}

void ShapeCheck::check_shape(const ArrayInfo& tensor, std::string_view pattern) {
  if (tensor.type != DataType::f32 && tensor.type != DataType::bf16 && tensor.type != DataType::f16 &&
      tensor.type != DataType::f64) {
    reject("{}: tensor `{}` is {}, but weights are floats; import the checkpoint from before it was quantised", source_,
           tensor.name, to_string(tensor.type));
  }
  if (tensor.shape.size() != pattern.size()) {
    reject("{}: tensor `{}` has the shape {}, but needs {} axes", source_, tensor.name, tensor.shape, pattern.size());
  }
  for (std::size_t axis = 0; axis < pattern.size(); ++axis) {
    const std::int64_t side = tensor.shape[axis];
    const bool is_fixed = std::isdigit(pattern[axis]) != 0;
    if (is_fixed ? side != pattern[axis] - '0' : side < 1 || side > kMaxSide) {
      reject("{}: tensor `{}` has the shape {}, but axis {} cannot be {} long", source_, tensor.name, tensor.shape,
             axis, side);
    }
    if (is_fixed) continue;
    const Size& known = sizes_.try_emplace(pattern[axis], Size{static_cast<int>(side), tensor}).first->second;
    if (known.value != side) {
      reject("{}: tensor `{}` has the shape {}, but axis {} must be {} long to fit `{}`, of shape {}", source_,
             tensor.name, tensor.shape, axis, known.value, known.witness.name, known.witness.shape);
    }
  }
}

void ShapeCheck::require(bool condition, char letter, std::string_view problem) const {
  const ArrayInfo& tensor = sizes_.at(letter).witness;
  if (!condition) reject("{}: tensor `{}` has the shape {}, but {}", source_, tensor.name, tensor.shape, problem);
}

}  // namespace tvla
