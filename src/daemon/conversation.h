#pragma once

#include "base/clock.h"
#include "daemon/energy_feed.h"
#include "devices/control.h"
#include "wire/line_socket.h"

namespace joulemark::detail::inline daemon_folder {

struct Range {
  int least = 1;
  int most = 1'000'000;
};

/// What clients can get. It does not change while they are served.
struct Service {
  const EnergyFeed* feed = nullptr;
  std::vector<std::shared_ptr<GpuControl>> gpus;
  std::optional<Range> watts = Range{};  ///< Without a range, that setting is not granted.
  std::optional<Range> megahertz;
  Path journals;
  std::function<void(const std::string&)> log;  ///< Any thread may call it.
  bool wants_proof = true;                      ///< That a client may use a GPU.
  Clock* clock = &system_clock();               ///< For all but the socket's deadlines.
};

/// Answers one client until it leaves, stalls or talks nonsense, and then restores what it set.
/// `process` is the client's id: children that it forked may keep its socket open after it dies.
void converse(LineSocket& socket, const Service& service, int process, const std::string& who);

/// The line that refuses a request.
std::string refusal_line(const Error& error);

}  // namespace joulemark::detail::inline daemon_folder
