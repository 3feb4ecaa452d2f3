#pragma once

#include "labels/scene.h"

namespace tvla {

enum class Verdict { passed, undecided, failed };

inline constexpr Named<Verdict> kVerdicts[] = {
    {"passed", Verdict::passed}, {"undecided", Verdict::undecided}, {"failed", Verdict::failed}};

struct CheckResult {
  Verdict verdict = Verdict::undecided;
  double agreement = 0;  ///< The share of the robot's moving pixels whose rendered flow is the video's.
  int pairs = 0;
  std::string explanation;  ///< Unless it passed: the likely cause, and the setting to change.
};

/// Compares the rendered motion with the optical flow of about `pairs` pairs of frames, and with what the usual
/// mistakes in a job would give. The result does not depend on `threads`.
CheckResult check_against_video(const RecordedScene& scene, const RobotSurface& surface, int pairs, int threads);

}  // namespace tvla
