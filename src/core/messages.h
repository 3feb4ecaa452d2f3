#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace tvla {

/// An exception's text for a person to read, without the stack trace that LibTorch appends to its own.
inline std::string message_of(const std::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find("\nException raised from ")));
}

}  // namespace tvla
