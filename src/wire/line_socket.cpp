#include "wire/line_socket.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline wire_folder {
namespace {

/// False after the deadline, or if `other` is readable. A descriptor of -1 never is.
bool ready(int socket, short events, Nanos deadline, int other = -1) {
  std::array<pollfd, 2> watched{{{socket, events, 0}, {other, POLLIN, 0}}};
  while (true) {
    const timespec limit = as_timespec(std::max(deadline - now(), 0ns));
    const int count = ppoll(watched.data(), watched.size(), &limit, nullptr);
    if (count >= 0 || errno != EINTR) return count > 0 && watched[1].revents == 0;
  }
}

/// A message of some bytes and at most one file. The kernel drops any more.
struct Envelope {
  Envelope(char* bytes, std::size_t size) : part{bytes, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

bool LineSocket::await(Nanos deadline, const File& other) {
  return ready(descriptor(), POLLIN, unread_.empty() ? deadline : 0ns, other.descriptor()) ||
         !unread_.empty();
}

bool LineSocket::receive() {
  std::array<char, 512> bytes{};
  Envelope envelope(bytes.data(), bytes.size());
  const ssize_t count = recvmsg(descriptor(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0) return errno == EAGAIN || errno == EINTR;
  const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS &&
      control->cmsg_len == CMSG_LEN(sizeof(int))) {
    int file = -1;
    std::memcpy(&file, CMSG_DATA(control), sizeof file);
    received_ = File(file);
  }
  unread_.append(bytes.data(), count);
  return count > 0;
}

std::optional<std::string> LineSocket::read_line(std::size_t longest, Nanos deadline) {
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    if (unread_.size() > longest || !ready(descriptor(), POLLIN, deadline) || !receive())
      return std::nullopt;
  }
  if (end > longest) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

bool LineSocket::write_line(std::string line, Nanos deadline, const File& file) const {
  line += '\n';
  for (std::size_t sent = 0; sent < line.size();) {
    Envelope envelope(&line[sent], line.size() - sent);
    if (const int number = file.descriptor(); file && sent == 0) {
      cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
      control->cmsg_level = SOL_SOCKET;
      control->cmsg_type = SCM_RIGHTS;
      control->cmsg_len = CMSG_LEN(sizeof number);
      std::memcpy(CMSG_DATA(control), &number, sizeof number);
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t count = sendmsg(descriptor(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno != EAGAIN || !ready(descriptor(), POLLOUT, deadline))) return false;
    sent += std::max<ssize_t>(count, 0);
  }
  return true;
}

sockaddr_un address_of(const Path& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket.empty() || socket.native().size() >= sizeof address.sun_path) {
    throw Error(text("{} cannot be the path of a socket", in_quotes(socket.native())),
                text("Choose one of at most {} bytes", sizeof address.sun_path - 1));
  }
  std::ranges::copy(socket.native(), std::begin(address.sun_path));
  return address;
}

}  // namespace joulemark::detail::inline wire_folder
