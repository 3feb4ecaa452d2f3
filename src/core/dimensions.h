#pragma once

#include "core/config.h"
#include "tvla/agent.h"

namespace tvla {

inline constexpr Named<Quantity> kQuantities[] = {{"unspecified", Quantity::unspecified},
                                                  {"joint_position", Quantity::joint_position},
                                                  {"continuous_joint_position", Quantity::continuous_joint_position},
                                                  {"joint_velocity", Quantity::joint_velocity},
                                                  {"end_effector_delta", Quantity::end_effector_delta},
                                                  {"gripper", Quantity::gripper}};

}  // namespace tvla
