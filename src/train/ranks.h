#pragma once

#include <functional>
#include <memory>

#include "ops/tensor.h"
#include "train/launch.h"

namespace tvla {

/// The processes that train together, over Gloo on CPUs and NCCL on GPUs. Every rank makes the same calls in the same
/// order. For a lone process each call does nothing. A lost rank makes the others throw Error.
class Ranks {
 public:
  Ranks() = default;
  /// Blocks until all have arrived.
  Ranks(const Launch& launch, at::Device device);

  int rank() const { return launch_.rank; }
  int size() const { return launch_.size; }
  bool leads() const { return rank() == 0; }

  /// Starts adding up a tensor on the training device, in place. Call the result to wait for it.
  /// With an `owner`, only that rank gets the sum, which halves the traffic, and the others' tensors are spoilt.
  std::function<void()> start_sum(const Tensor& tensor, std::optional<int> owner = std::nullopt) const;
  /// Of a few numbers on any device; the result is on the CPU.
  Tensor sum(const Tensor& numbers) const;
  /// In place, on the training device.
  void broadcast(const Tensor& tensor, int from) const;
  /// The first rank's text.
  std::string share(const std::string& text) const;

 private:
  struct Connection;

  Launch launch_;
  at::Device device_ = at::kCPU;
  std::shared_ptr<Connection> connection_;
};

}  // namespace tvla
