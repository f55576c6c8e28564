#include "wire/link.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline wire_folder {
namespace {

File connected_to(const Path& path) {
  const sockaddr_un address = address_of(path);
  // Where there is no daemon, an audit sees no socket at all.
  File file(access(path.c_str(), F_OK) == 0
                ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
                : -1);
  if (file &&
      connect(file.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return file;
  throw unreachable(path, errno);
}

}  // namespace

SystemError unreachable(const Path& socket, int code) {
  return {code, text("cannot reach joulemarkd at {}", socket.native()),
          code == EACCES ? "Ask an administrator to add you to joulemarkd's group, and log in again"
                         : "An administrator can install and start it: see docs/daemon.md"};
}

Path daemon_socket() {
  const std::string given = environment("JOULEMARK_SOCKET").value_or("");
  return given.empty() ? default_socket : given;
}

Link::Link(const Path& socket) : socket_(connected_to(socket)) {}

void Link::hang_up() const { shutdown(socket_.descriptor(), SHUT_RDWR); }

nlohmann::json Link::ask(const Request& request, Nanos patience, const File& proof) {
  const Nanos deadline = now() + patience;
  // A daemon that turns us away says why and leaves, so there may be a reply all the same.
  if (!broken_) socket_.write_line(encode(request), deadline, proof);
  const auto line = broken_ ? std::nullopt : socket_.read_line(longest_reply, deadline);
  std::string cause = "joulemarkd did not answer";
  std::string remedy = "Ask an administrator to check it";
  broken_ = true;
  try {
    nlohmann::json reply = parse_json(line.value_or(""));
    broken_ = false;
    if (!reply.contains("error")) return reply;
    cause = printable(reply.at("error").get<std::string>());
    remedy = printable(reply.at("remedy").get<std::string>());
  } catch (const nlohmann::json::exception&) {
    broken_ = true;
  }
  throw Error(cause, remedy);
}

}  // namespace joulemark::detail::inline wire_folder
