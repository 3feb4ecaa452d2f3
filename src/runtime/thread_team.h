#pragma once

namespace tvla {

/// Gives this thread's OpenMP team the thread's own cores, scheduling policy and nice value.
/// Left alone, LLVM's OpenMP moves them all to the cores that the process began with, a control loop's included, and
/// may fill the team with threads that a real-time thread once made. OMP_PROC_BIND and KMP_AFFINITY take precedence.
void place_team_like_this_thread(int threads);

}  // namespace tvla
