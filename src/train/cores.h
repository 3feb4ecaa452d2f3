#pragma once

namespace tvla {

/// While one lives, this thread's tensor operations use `threads` cores; 0 leaves the count alone.
/// Other threads keep their own, so several runs can share a process.
class CoreShare {
 public:
  explicit CoreShare(int threads);
  CoreShare(const CoreShare&) = delete;
  CoreShare& operator=(const CoreShare&) = delete;
  ~CoreShare();

 private:
  int previous_;
};

/// Those that this process may run on.
int available_cores();

}  // namespace tvla
