#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "joulemark/basics.h"

namespace joulemark {

template <class AnyJson>
void to_json(AnyJson& json, const Warning& warning) {
  json = {{"code", warning.code}, {"message", warning.message}};
}

inline void from_json(const nlohmann::json& json, Warning& warning) {
  warning = {json.at("code"), json.at("message")};
}

}  // namespace joulemark

namespace joulemark::detail::inline base_folder {

/// Bytes that are not UTF-8, as command lines may hold, become U+FFFD.
std::string dump(const Json& json, int indent = -1);

inline constexpr int deepest_json = 16;
/// Throws nlohmann's exceptions. Whatever is nested deeper than any of our files is dropped,
/// because copying or printing it would overflow the stack.
nlohmann::json parse_json(std::string_view content);

/// An exception's message without its code, and not too long.
std::string_view reason_of(const nlohmann::json::exception& error);

/// An amount or a duration becomes its number.
template <class Value>
Json or_null(const std::optional<Value>& value) {
  if constexpr (requires { value->value; })
    return value ? Json(value->value) : Json();
  else if constexpr (requires { value->count(); })
    return value ? Json(value->count()) : Json();
  else
    return value ? Json(*value) : Json();
}

}  // namespace joulemark::detail::inline base_folder
