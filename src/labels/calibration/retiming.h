#pragma once

#include "labels/calibration/footage.h"

namespace tvla {

/// A photograph of a moving arm is often taken a moment before or after its joints are read, and then fits no camera.
/// Slides the joints of each still towards those of a similar still, wherever that clearly fits its mask better.
/// Sets the views' `X_WL`, leaves their `q` as recorded, and returns the names of those that it moved.
std::vector<std::string> retime_stills(Footage& footage, const Robot& robot, const Renderer& renderer,
                                       const Pose& X_WC);

}  // namespace tvla
