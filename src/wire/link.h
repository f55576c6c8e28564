#pragma once

#include "base/errors.h"
#include "base/json_fwd.h"
#include "wire/line_socket.h"
#include "wire/protocol.h"

namespace joulemark::detail::inline wire_folder {

/// JOULEMARK_SOCKET, or the default.
Path daemon_socket();
/// Why connecting to it failed, by errno.
SystemError unreachable(const Path& socket, int code);

/// A client's connection to joulemarkd. One thread at a time may call it.
class Link {
 public:
  /// Throws SystemError.
  explicit Link(const Path& socket);
  explicit Link(File socket) : socket_(std::move(socket)) {}

  /// `proof` is an open device file. Throws Error if it is refused, or if there is no answer,
  /// after which the link is `broken`.
  nlohmann::json ask(const Request& request, Nanos patience, const File& proof = {});
  /// Merely closing it would go unnoticed while a forked child has it open.
  void hang_up() const;

  /// It is also broken once the other side has left, which never speaks unasked.
  [[nodiscard]] bool broken() { return broken_ = broken_ || socket_.await(0ns, {}); }

 private:
  LineSocket socket_;
  bool broken_ = false;
};

}  // namespace joulemark::detail::inline wire_folder
