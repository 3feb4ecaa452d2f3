#pragma once

#include <string>
#include <string_view>

// What the name of a camera or of a dimension says about it. Case never matters.
namespace tvla {

std::string lower_case(std::string_view text);

/// The part of a name after its last dot or slash: `top` of `observation.images.top`.
std::string_view last_word(std::string_view name);

/// The three camera slots of the released models. A robot's only wrist camera counts as its left one.
enum class View { other, base, left_wrist, right_wrist };

/// Only the names that openpi, LeRobot and the benchmarks give to their main view count as `base`: whether `top` or
/// `front` is that view depends on the robot.
View view_of(std::string_view camera);

inline bool names_wrist(std::string_view camera) {
  return view_of(camera) == View::left_wrist || view_of(camera) == View::right_wrist;
}

bool names_gripper(std::string_view dimension);

/// Whether it is a velocity, an effort or a change since the last step, and so no position.
bool names_rate(std::string_view dimension);

}  // namespace tvla
