#include "core/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/errors.h"

namespace tvla {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known) {
  const auto distance = [&](const std::string& name) { return edit_distance(word, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::min<std::size_t>(2, word.size() / 2)) return std::nullopt;
  return *nearest;
}

std::string suggest(std::string_view unknown, std::span<const std::string> known) {
  if (const auto meant = near_miss(unknown, known)) return fmt::format("did you mean `{}`?", *meant);
  return known.empty() ? "there are none here" : fmt::format("the choices are: {}", fmt::join(known, ", "));
}

}  // namespace tvla
