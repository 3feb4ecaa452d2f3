#include "model/parameters.h"

#include <ATen/CPUGeneratorImpl.h>

#include "core/random.h"

namespace tvla {

std::unique_ptr<Linear> ParameterSource::linear(const LinearInfo& info) {
  Tensor weight = tensor(info.weight);
  Tensor bias = info.bias ? tensor(*info.bias) : Tensor();
  return std::make_unique<DenseLinear>(std::move(weight), std::move(bias),
                                       info.is_float32() ? at::kFloat : activation_type());
}

Tensor starting_value(const ParameterInfo& info, std::uint64_t seed) {
  Tensor value = at::zeros(info.shape, at::kFloat);
  if (info.start == Start::ones) value.fill_(1);
  if (info.start == Start::open_gates) value.chunk(3)[2].fill_(1);
  if (info.start == Start::normal || info.start == Start::fan_in) {
    for (const char letter : info.name) seed = mix_seed({seed, static_cast<unsigned char>(letter)});
    value.normal_(0, info.start == Start::normal ? 1 : 1 / std::sqrt(info.shape.back()),
                  at::detail::createCPUGenerator(seed));
  }
  return value;
}

Tensor Scope::tensor(std::string_view name, Shape shape, Start start) const {
  return source_->tensor({(*this / name).path_, std::move(shape), start});
}

std::unique_ptr<Linear> Scope::linear(std::string_view name, std::int64_t in, std::int64_t out,
                                      std::optional<Start> bias, LinearUse use, Start weight) const {
  const std::string layer = (*this / name).path_;
  LinearInfo info{.weight = {layer + ".weight", {out, in}, weight}, .use = use};
  if (bias) info.bias = {layer + ".bias", {out}, *bias};
  return source_->linear(info);
}

}  // namespace tvla
