#include "base/json.h"
#include <algorithm>
#include "base/text.h"

namespace joulemark::detail::inline base_folder {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string valid_utf8(std::string_view value) {
  const bool ascii = std::ranges::all_of(value, [](unsigned char byte) { return byte < 0x80; });
  return ascii ? std::string(value) : parse_json(dump(value)).get<std::string>();
}

nlohmann::json parse_json(std::string_view content) {
  const auto shallow = [](int depth, auto /*event*/, const auto& /*value*/) {
    return depth < deepest_json;
  };
  return nlohmann::json::parse(content, shallow, true, true);
}

std::string_view reason_of(const nlohmann::json::exception& error) {
  const std::string_view what = error.what();
  return what.substr(what.find(']') + 2, 200);
}

}  // namespace joulemark::detail::inline base_folder
