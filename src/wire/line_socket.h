#pragma once

#include <sys/un.h>

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline wire_folder {

/// One end of a Unix stream socket that carries lines. Every wait has a deadline, and a peer that
/// has gone raises no signal.
class LineSocket {
 public:
  explicit LineSocket(File socket) : socket_(std::move(socket)) {}

  /// Waits for the first byte of a line. False after the deadline, or once `other` is readable.
  bool await(Nanos deadline, const File& other);
  /// Without its end. Nothing if the peer leaves, is too slow, or sends more than `longest` bytes.
  std::optional<std::string> read_line(std::size_t longest, Nanos deadline);
  /// The latest file that the peer has sent along, once.
  File take_file() { return std::move(received_); }
  // NOLINTNEXTLINE(modernize-use-nodiscard): a last word needs no check.
  bool write_line(std::string line, Nanos deadline, const File& file = {}) const;

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }

 private:
  bool receive();

  File socket_;
  std::string unread_;
  File received_;
};

/// Throws Error if the path is too long for one.
sockaddr_un address_of(const Path& socket);

}  // namespace joulemark::detail::inline wire_folder
