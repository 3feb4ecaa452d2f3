#include "transforms/aloha.h"

#include <algorithm>
#include <cmath>

namespace tvla::aloha {
namespace {

constexpr std::size_t kArmWidth = kWidth / 2;

// The follower's finger linkage, m.
constexpr double kTravelClosed = 0.01844;
constexpr double kTravelOpen = 0.058;
constexpr double kHornRadius = 0.022;
constexpr double kLinkLength = 0.036;
// The gripper's angle, rad: as the model measures it, and as the robot commands it.
constexpr double kModelClosed = 0.5476;
constexpr double kModelOpen = 1.6296;
constexpr double kCommandClosed = -0.6213;
constexpr double kCommandOpen = 1.4910;

void convert(std::span<double> rows, double (*gripper)(double)) {
  for (std::size_t arm = 0; arm < rows.size(); arm += kArmWidth) {
    rows[arm + 1] = -rows[arm + 1];
    rows[arm + 2] = -rows[arm + 2];
    rows[arm + 6] = gripper(rows[arm + 6]);
  }
}

}  // namespace

void state_to_model(std::span<double> rows) {
  convert(rows, [](double opening) {
    const double travel = std::lerp(kTravelClosed, kTravelOpen, opening);
    const double sine =
        (kHornRadius * kHornRadius + travel * travel - kLinkLength * kLinkLength) / (2 * kHornRadius * travel);
    return (std::asin(std::clamp(sine, -1.0, 1.0)) - kModelClosed) / (kModelOpen - kModelClosed);
  });
}

void actions_to_model(std::span<double> rows) {
  convert(rows, [](double opening) { return std::lerp(kCommandClosed, kCommandOpen, opening) - kModelClosed; });
}

void actions_to_robot(std::span<double> rows) {
  convert(rows, [](double angle) { return (angle + kModelClosed - kCommandClosed) / (kCommandOpen - kCommandClosed); });
}

}  // namespace tvla::aloha
