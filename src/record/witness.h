#pragma once

#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline record_folder {

inline constexpr const char* witness_name = "(signals)";

/// Two child processes that do nothing but note when signals reach them.
///
/// A signal does not say who else it was sent to. But if it reached a bystander too, it went to a
/// whole process group or cgroup, and so to the command.
class Witnesses {
 public:
  enum class Place : std::uint8_t {
    in_group,
    apart,  ///< In a process group of its own, so it sees only what is sent to every process.
  };

  /// `signals` and SIGPIPE must be blocked. They show `command` as their own, so that `pkill -f`
  /// finds them along with that, and `pkill joulemark` does not. One that cannot be started sees
  /// nothing.
  Witnesses(const sigset_t& signals, const std::vector<std::string>& command);
  ~Witnesses();
  Witnesses(const Witnesses&) = delete;
  Witnesses& operator=(const Witnesses&) = delete;

  /// Waits until both are in place, for two seconds at most.
  void await();
  /// Ends them. Only the destructor waits for that.
  void dismiss();
  /// Zero if that one never did.
  [[nodiscard]] Nanos last_saw(Place place, int signal);

 private:
  struct Witness {
    File questions;
    File answers;
    pid_t id = 0;
  };

  Witness in_group_;
  Witness apart_;
};

}  // namespace joulemark::detail::inline record_folder
