#pragma once

#include <span>

// openpi's conversion between an ALOHA's numbers and those of its pretraining data. Each works in place on rows of
// six joints and a gripper for the left arm, then the same for the right.
namespace tvla::aloha {

inline constexpr std::size_t kWidth = 14;

void state_to_model(std::span<double> rows);
void actions_to_model(std::span<double> rows);
void actions_to_robot(std::span<double> rows);

}  // namespace tvla::aloha
