#pragma once

// What clients ask joulemarkd. docs/daemon.md specifies it.

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace joulemark::detail::inline wire_folder {

inline constexpr const char* default_socket = "/run/joulemark/socket";
inline constexpr std::size_t longest_request = 128;
inline constexpr std::size_t longest_reply = 65536;

struct Request {
  enum class Verb : std::uint8_t {
    devices,
    energy,
    leases,
    range,
    hold,
    held,
    limit,
    clock,
    unlock,
    release,
    revoke
  };

  Verb verb = Verb::devices;
  std::string gpu;  ///< From `range` on. It is only ever compared with the known ones.
  int amount = 0;   ///< Watts for `limit`, and MHz for `clock`.

  bool operator==(const Request&) const = default;
};

/// `line` has no line end. Each request has just one spelling, which `encode` gives.
std::optional<Request> parse_request(std::string_view line);
std::string encode(const Request& request);

}  // namespace joulemark::detail::inline wire_folder
