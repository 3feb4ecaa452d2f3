#pragma once

#include <string_view>

#include "kinematics/calibration_file.h"

namespace tvla {

/// The one array of an .npy file, under the empty key.
CalibrationFile::Words parse_npy(std::string_view bytes, const std::string& name);

/// The arrays of an .npz file by name. One that cannot be read holds a word that says so, since it may not be needed.
CalibrationFile::Words parse_npz(std::string_view bytes, const std::string& name);

}  // namespace tvla
