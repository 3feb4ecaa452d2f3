#pragma once

/// Moves an imaginary arm with the tiny bundle that `settings`, a YAML text, names. Returns 0 if all was well.
extern "C" int run_robot(const char* settings);
