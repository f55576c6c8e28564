#pragma once

// What the beacon library (apps/beacons) sends from a PyTorch process to the recorder of its
// stacks: datagrams on an abstract Unix socket. Both ends come from one installation, and nothing
// is stored in this form. This header needs only the C library.

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace joulemark::detail::beacon {

/// Holds the socket's name.
inline constexpr const char* socket_variable = "JOULEMARK_BEACONS";

/// All that was launched between two beacons. Times are nanoseconds of CLOCK_BOOTTIME.
struct Work {
  std::int64_t launched_from;
  std::int64_t launched_until;
  std::int64_t ran_from;
  std::int64_t ran_until;
};

struct Message {
  std::array<unsigned char, 16> uuid;  ///< The GPU's.
  std::size_t count;
  std::array<Work, 256> work;  ///< In order.
};

struct Address {
  explicit Address(const char* name) {
    const std::size_t length = strnlen(name, sizeof place.sun_path - 1);
    std::memcpy(place.sun_path + 1, name, length);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&place); }

  sockaddr_un place{.sun_family = AF_UNIX};
  socklen_t size = 0;
};

}  // namespace joulemark::detail::beacon
