#pragma once

#include <set>

#include "base/clock.h"
#include "daemon/energy_feed.h"
#include "daemon/lease_book.h"
#include "devices/control.h"
#include "wire/line_socket.h"

namespace joulemark::detail::inline daemon_folder {

/// Where it is set, as in "900-1410", a guardian may lock the clocks of NVIDIA's GPUs.
inline constexpr const char* clocks_variable = "JOULEMARK_CLOCKS";

struct Range {
  int least = 1;
  int most = 1'000'000;

  /// Reads MIN-MAX, or "none". Throws UsageError, which names `what`.
  static std::optional<Range> parse(const std::string& given, const char* what);
};

/// What clients can get. It does not change while they are served.
struct Service {
  const EnergyFeed* feed = nullptr;
  std::vector<std::shared_ptr<GpuControl>> gpus;
  std::optional<Range> watts = Range{};  ///< Without a range, that setting is not granted.
  std::optional<Range> megahertz;
  Path journals;
  std::function<void(const std::string&)> log;  ///< Any thread may call it.
  /// Clients are other users, who must show that they may use a GPU.
  bool shared = true;
  Clock* clock = &system_clock();  ///< For all but the socket's deadlines.
  std::shared_ptr<LeaseBook> book = std::make_shared<LeaseBook>();
};

struct Peer {
  int process = 0;
  unsigned user = 0;
};

/// Answers one client until it leaves, stalls or talks nonsense, and then restores what it set. It
/// follows the client's process, because children that it forked may keep its socket open after it
/// dies. Returns the keys of the GPUs that it asked to hold.
std::set<std::string> converse(LineSocket& socket, const Service& service, const Peer& peer);

/// The line that refuses a request.
std::string refusal_line(const Error& error);

}  // namespace joulemark::detail::inline daemon_folder
