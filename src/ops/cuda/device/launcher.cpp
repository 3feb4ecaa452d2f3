#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "ops/cuda/backend.h"
#include "ops/cuda/device/launch.h"

namespace tvla::cuda {
namespace {

class GpuLauncher final : public Launcher {
 public:
  Card card(at::Device device) const override {
    const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(device.index());
    return {.capability = 10 * properties.major + properties.minor,
            .multiprocessors = properties.multiProcessorCount,
            .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin)};
  }

  void launch(const KernelCall& call, at::Device device) const override {
    const c10::cuda::CUDAGuard current(device);
    const Card target = card(device);
    C10_CUDA_CHECK(launch_on_stream(call, c10::cuda::getCurrentCUDAStream(device.index()), target.capability >= 90,
                                    target.shared_bytes));
  }
};

const GpuLauncher kLauncher;
const std::unique_ptr<const Ops> kBackend = make_backend(kLauncher);
const FusedBackend kRegistered(at::kCUDA, *kBackend);

}  // namespace
}  // namespace tvla::cuda
