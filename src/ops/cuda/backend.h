#pragma once

#include "ops/cuda/kernel_calls.h"
#include "ops/ops.h"

namespace tvla::cuda {

/// What the choice of a kernel's shape depends on. The defaults are an H100's.
struct Card {
  int capability = 90;  ///< 10 x major + minor
  int multiprocessors = 132;
  int shared_bytes = 227 << 10;  ///< The most that one block may have.
};

/// Where the backend's work goes: to a GPU, to the tests' stand-in for one, or to a counter.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual Card card(at::Device /*device*/) const { return {}; }
  /// One kernel, on the device's current stream.
  virtual void launch(const KernelCall& call, at::Device device) const = 0;
  /// One product by cuBLASLt, whose result is bf16 and has that shape.
  virtual Tensor multiply(const std::function<Tensor()>& product, at::IntArrayRef /*shape*/) const { return product(); }
  /// False if the kernels are not run, so that their results mean nothing.
  virtual bool computes() const { return true; }
};

/// The ops for acting on a GPU. `launcher` outlives them.
std::unique_ptr<Ops> make_backend(const Launcher& launcher);

/// Null unless `ops` was made by `make_backend`.
const Launcher* launcher_of(const Ops& ops);

}  // namespace tvla::cuda
