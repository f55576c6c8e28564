#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace joulemark::detail {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as command lines may hold, become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Throws nlohmann's exceptions. Whatever is nested deeper than any of our files is dropped,
/// because copying or printing it would overflow the stack.
inline nlohmann::json parse_json(std::string_view content) {
  const auto shallow = [](int depth, auto /*event*/, const auto& /*value*/) { return depth < 16; };
  return nlohmann::json::parse(content, shallow, true, true);
}

/// An exception's message without its code, and not too long.
inline std::string_view reason_of(const nlohmann::json::exception& error) {
  const std::string_view what = error.what();
  return what.substr(what.find(']') + 2, 200);
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json(nullptr);
}

}  // namespace joulemark::detail
