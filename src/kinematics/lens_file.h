#pragma once

#include "kinematics/calibration_fields.h"
#include "tvla/kinematics/camera.h"

namespace tvla {

/// Gives `camera` the lens model and the distortion of a calibration file, or those that `options` put in their place.
void read_lens(Camera& camera, const CalibrationFields& fields, const CameraFileOptions& options);

}  // namespace tvla
