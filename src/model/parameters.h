#pragma once

#include <memory>
#include <string>

#include "ops/linear.h"

namespace tvla {

/// How a parameter starts when nothing was loaded for it.
enum class Start {
  zeros,
  ones,
  normal,      ///< N(0, 1)
  fan_in,      ///< N(0, 1 / last axis)
  open_gates,  ///< An adaRMS bias: no scale, no shift, and a gate of one.
};

struct ParameterInfo {
  std::string name;
  Shape shape;
  Start start = Start::zeros;
};

/// The type and the moment of a linear layer's work, which decide how it may be stored.
enum class LinearUse {
  bulk,          ///< A transformer's product, in the activation type.
  sampling,      ///< Like `bulk`, but for the few tokens of one chunk of actions, at every step.
  exact,         ///< Small, and always float32.
  conditioning,  ///< Float32, and a function of the flow time alone: acting needs it once, at load.
  training,      ///< Like `bulk`, but acting never needs it.
};

struct LinearInfo {
  ParameterInfo weight;  ///< "<layer>.weight", [out, in]
  std::optional<ParameterInfo> bias;
  LinearUse use = LinearUse::bulk;

  bool is_float32() const { return use == LinearUse::exact || use == LinearUse::conditioning; }
};

/// Hands a model its parameters as it is built. Training gives leaves that want gradients; acting gives packed weights.
class ParameterSource {
 public:
  virtual ~ParameterSource() = default;

  /// float32 or bf16. The residual stream is float32 in either case.
  virtual at::ScalarType activation_type() const = 0;

  /// In any floating type, on the model's device. Each name is asked for once.
  virtual Tensor tensor(const ParameterInfo& info) = 0;

  /// By default a DenseLinear over `tensor`s.
  virtual std::unique_ptr<Linear> linear(const LinearInfo& info);
};

/// A fresh float32 value on the CPU. It depends on the seed and the name only, and draws nothing from a global
/// generator.
Tensor starting_value(const ParameterInfo& info, std::uint64_t seed);

/// A ParameterSource seen from inside one part of the model, whose parameters' names start with its path.
class Scope {
 public:
  Scope(ParameterSource& source, std::string path) : source_(&source), path_(std::move(path)) {}

  Scope operator/(std::string_view name) const { return {*source_, path_ + "." + std::string(name)}; }
  Scope layer(int index) const { return *this / "layers" / std::to_string(index); }

  at::ScalarType activation_type() const { return source_->activation_type(); }
  Tensor tensor(std::string_view name, Shape shape, Start start) const;
  std::unique_ptr<Linear> linear(std::string_view name, std::int64_t in, std::int64_t out, std::optional<Start> bias,
                                 LinearUse use = LinearUse::bulk, Start weight = Start::fan_in) const;

 private:
  ParameterSource* source_;
  std::string path_;
};

}  // namespace tvla
