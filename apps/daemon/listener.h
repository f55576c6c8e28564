#pragma once

#include <sys/types.h>

#include <atomic>
#include <list>
#include <thread>

#include "daemon/conversation.h"
#include "daemon/rate_limit.h"

namespace joulemark::detail {

/// The daemon's socket. Each client that is admitted gets a thread, so that none waits for another.
class Listener {
 public:
  /// Throws Error if another daemon has the socket.
  Listener(Path path, gid_t group);
  /// Ends all conversations, which restores their settings.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  /// Takes one waiting client, if there is any. `service` must outlive this object.
  void accept_one(const Service& service);
  /// Joins the threads of the clients that have left.
  void tidy();

 private:
  struct Client {
    Client(File file, uid_t id) : socket(std::move(file)), user(id) {}

    LineSocket socket;
    uid_t user;
    std::atomic<bool> done = false;
    std::thread thread;
  };

  void check_room_for(uid_t user);

  Path path_;
  gid_t group_;
  File lock_;
  File socket_;
  std::list<Client> clients_;
  std::map<uid_t, RateLimit> arrivals_;  ///< Of members of the group only.
};

}  // namespace joulemark::detail
