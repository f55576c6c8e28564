#include "listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

constexpr std::size_t most_clients = 2048;
constexpr std::ptrdiff_t most_clients_of_a_user = 512;

/// By what the kernel noted when the peer connected.
bool is_member(int socket, const ucred& peer, gid_t group) {
  if (peer.uid == 0 || peer.uid == geteuid() || peer.gid == group) return true;
  std::vector<gid_t> groups;
  socklen_t size = 0;
  for (int attempt = 0; attempt < 2; ++attempt) {  // The first one finds their number.
    groups.resize(size / sizeof(gid_t));
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0)
      return std::ranges::count(groups, group) > 0;
  }
  return false;
}

void allow_all_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

Listener::Listener(Path path, gid_t group) : path_(std::move(path)), group_(group) {
  const auto check = [&](bool worked) {
    if (!worked)
      throw SystemError(errno, text("cannot listen on {}", path_.native()),
                        "Run joulemarkd as root, and check --socket");
  };
  const sockaddr_un address = address_of(path_);
  lock_ = File(path_.native() + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  check(static_cast<bool>(lock_));
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0)
    throw Error(text("another joulemarkd listens on {}", path_.native()), "Stop it first");
  if (struct stat old{}; lstat(path_.c_str(), &old) == 0 && S_ISSOCK(old.st_mode))
    unlink(path_.c_str());
  socket_ = File(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const mode_t mask = umask(0117);
  const bool bound = socket_ && bind(descriptor(), reinterpret_cast<const sockaddr*>(&address),
                                     sizeof address) == 0;
  umask(mask);
  check(bound && lchown(path_.c_str(), -1, group) == 0 && listen(descriptor(), SOMAXCONN) == 0);
  allow_all_files();
}

Listener::~Listener() {
  unlink(path_.c_str());
  for (const Client& client : clients_) shutdown(client.socket.descriptor(), SHUT_RDWR);
  for (Client& client : clients_) client.thread.join();
}

void Listener::tidy() {
  clients_.remove_if([](Client& client) {
    const bool done = client.done;
    if (done) client.thread.join();
    return done;
  });
}

void Listener::check_room_for(uid_t user) {
  tidy();
  RateLimit& arrivals = arrivals_.try_emplace(user, 500, 1000).first->second;
  if (clients_.size() >= most_clients || arrivals.wait(now()) > 0ns ||
      std::ranges::count(clients_, user, &Client::user) >= most_clients_of_a_user) {
    throw Error("joulemarkd has too many connections",
                text("Keep to {} for each user", most_clients_of_a_user));
  }
  arrivals.take(now());
}

void Listener::accept_one(const Service& service) {
  File file(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!file && errno != EAGAIN) std::this_thread::sleep_for(10ms);  // Out of files, for now.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!file || getsockopt(file.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  try {
    if (!is_member(file.descriptor(), peer, group_))
      throw Error("this user is not in the group of joulemarkd",
                  "Ask an administrator to add you to joulemarkd's group, and log in again");
    check_room_for(peer.uid);
  } catch (const Error& error) {
    LineSocket(std::move(file)).write_line(refusal_line(error), 0ns);
    return;
  }
  Client& client = clients_.emplace_back(std::move(file), peer.uid);
  try {
    client.thread = std::thread([&client, &service, peer] {
      try {
        converse(client.socket, service, {peer.pid, peer.uid});
      } catch (const std::exception& error) {
        service.log(error.what());
      }
      client.socket.take_file();
      shutdown(client.socket.descriptor(), SHUT_RDWR);
      client.done = true;
    });
  } catch (const std::system_error&) {
    clients_.pop_back();
  }
}

}  // namespace joulemark::detail
