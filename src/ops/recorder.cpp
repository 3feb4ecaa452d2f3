#include "ops/recorder.h"

#include <array>

namespace tvla {

MakeRecorder& recorder_for(c10::DeviceType device) {
  static std::array<MakeRecorder, c10::COMPILE_TIME_MAX_DEVICE_TYPES> backends{};
  return backends[static_cast<std::size_t>(device)];
}

}  // namespace tvla
