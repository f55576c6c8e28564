#include "wire/protocol.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace joulemark::detail::inline wire_folder {
namespace {

constexpr std::array<std::string_view, 11> verbs{"devices", "energy",  "leases", "range",
                                                 "hold",    "held",    "limit",  "clock",
                                                 "unlock",  "release", "revoke"};

bool names_gpu(Request::Verb verb) { return verb >= Request::Verb::range; }

bool has_amount(Request::Verb verb) {
  return verb == Request::Verb::limit || verb == Request::Verb::clock;
}

bool is_key(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) {
    return (c >= '0' && c <= ':') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '.';
  });
}

}  // namespace

std::optional<Request> parse_request(std::string_view line) {
  if (line.size() > longest_request) return std::nullopt;
  std::vector<std::string> words = split(line, ' ');
  words.resize(3);
  const auto* verb = std::ranges::find(verbs, words[0]);
  if (verb == verbs.end()) return std::nullopt;
  Request request{static_cast<Request::Verb>(verb - verbs.begin()), words[1],
                  number_after(words[2], "").value_or(0)};
  if (names_gpu(request.verb) && !is_key(request.gpu)) return std::nullopt;
  if ((has_amount(request.verb) && request.amount == 0) || encode(request) != line)
    return std::nullopt;
  return request;
}

std::string encode(const Request& request) {
  std::string line(verbs.at(static_cast<std::size_t>(request.verb)));
  if (names_gpu(request.verb)) line += " " + request.gpu;
  return has_amount(request.verb) ? text("{} {}", line, request.amount) : line;
}

}  // namespace joulemark::detail::inline wire_folder
