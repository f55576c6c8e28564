#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline record_folder {

inline constexpr const char* witness_name = "(signals)";

/// A child process that does nothing but note when signals reach it.
///
/// A signal does not say who else it was sent to. But if it reached a bystander too, it went to a
/// whole process group or cgroup, and so to the command.
class Witness {
 public:
  /// `signals` and SIGPIPE must be blocked. With `own_group`, it sees only what is sent to every
  /// process. It shows `command` as its own, so that `pkill -f` finds it along with that, and
  /// `pkill joulemark` does not. If it cannot be started, it sees nothing.
  Witness(const sigset_t& signals, bool own_group, const std::vector<std::string>& command);
  ~Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  /// Ends it. Only the destructor waits for that.
  void dismiss() const;

  /// Zero if it never did.
  [[nodiscard]] Nanos last_saw(int signal) const;

 private:
  File questions_;
  File answers_;
  pid_t id_ = -1;
};

}  // namespace joulemark::detail::inline record_folder
