#pragma once

#include <stdexcept>

namespace tvla {

/// A failure that is not the caller's input: a full disk, a lost device, a model that produced NaN.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, setting or argument is wrong. The message names it and says how to put it right.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A policy's output cannot be played: it is not finite, or has the wrong size.
class InvalidActions : public Error {
 public:
  using Error::Error;
};

}  // namespace tvla
