#pragma once

#include <cmath>
#include <optional>

#include "core/errors.h"
#include "core/json.h"

namespace tvla {

/// The value of `key` in a JSON object, or nothing if it is absent or null. T is std::string, double, std::int64_t or
/// Json, for an object. Rejects a value of another kind, naming `place` and the key.
template <typename T>
std::optional<T> find_field(const Json& object, const std::string& key, std::string_view place) {
  if (!object.contains(key) || object[key].is_null()) return std::nullopt;
  const Json& value = object[key];
  const auto require = [&](bool holds, std::string_view kind) {
    if (!holds) reject("{}: `{}` must be {}, not {:.60}", place, key, kind, value.dump());
  };
  if constexpr (std::is_same_v<T, std::string>) {
    require(value.is_string(), "text");
  } else if constexpr (std::is_same_v<T, Json>) {
    require(value.is_object(), "an object");
  } else {
    require(value.is_number(), value.is_string() ? "a number without quotes" : "a number");
    const auto number = value.get<double>();
    if (std::is_integral_v<T>) require(number == std::floor(number) && std::abs(number) <= 0x1p53, "a whole number");
  }
  return std::optional<T>(std::in_place, value.get<T>());
}

template <typename T>
T field(const Json& object, const std::string& key, std::string_view place) {
  std::optional<T> value = find_field<T>(object, key, place);
  if (!value) reject("{}: `{}` is missing", place, key);
  return *std::move(value);
}

}  // namespace tvla
