#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tvla {

/// The name among `known` that is at most two typing mistakes from `word`, whatever the case of their letters.
std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known);

/// The end of an error about an unknown name: "did you mean `x`?" if one is close, else the list of known names.
std::string suggest(std::string_view unknown, std::span<const std::string> known);

}  // namespace tvla
