#pragma once

// LibTorch's packages leave out the headers of Gloo that ProcessGroupGloo.hpp includes. It holds Gloo's objects only by
// pointer, so these declarations are enough for ranks.cpp, the one file that sees them. Real headers are found first.

#include <chrono>

namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);
};

}  // namespace gloo
