#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include <set>
#include "base/time.h"
#include "joulemark/basics.h"
#include "joulemark/error.h"
#include "record/signal_relay.h"

namespace joulemark::detail::inline record_folder {

/// Holds back this process's signals, so that they can be taken one by one with no handler. For
/// joulemark's own programs only. Make it before any thread; it is never undone.
class SignalGate {
 public:
  SignalGate();

  /// The next signal, or nothing after `timeout`.
  [[nodiscard]] std::optional<siginfo_t> next(std::optional<Nanos> timeout = std::nullopt) const;
  /// Takes signals for that long, or until one asks this process to end, which it returns.
  [[nodiscard]] std::optional<int> request_to_end(Nanos patience = 0ns) const;
  /// Gives a forked child the signal state that this process started with.
  void restore_in_child() const;
  [[nodiscard]] const sigset_t& awaited() const { return awaited_; }

 private:
  sigset_t awaited_{};
  sigset_t inherited_mask_{};
  struct sigaction inherited_child_action_{};
};

/// The command could not be started. `status` is what a shell would exit with.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int code);
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// A command that runs as if the shell had started it: the same files, terminal, process group
/// and signal state.
class Child {
 public:
  /// Descriptors to take the place of its standard input, output and error; -1 keeps ours.
  using Streams = std::array<int, 3>;

  /// Gets ready. That forks, which is cheapest while this process is young.
  Child(const SignalGate& gate, std::vector<std::string> command);

  /// `variables` are NAME=VALUE, and replace inherited ones. If it is `sampled`, our other children
  /// may read its memory even where the kernel allows that only to its ancestors. Throws
  /// LaunchError.
  void launch(std::vector<std::string> variables, const Streams& streams = {-1, -1, -1},
              bool sampled = false);

  /// Passes signals on until the command ends. Returns its status, or 128 plus its fatal signal.
  /// With a `grace`, it is killed if it is still there that long after a signal to end.
  int wait(std::optional<Nanos> grace = std::nullopt);
  [[nodiscard]] pid_t id() const { return id_; }

  /// Whether a signal to end came during `wait`, from the terminal or from a program.
  [[nodiscard]] bool interrupted() const { return interrupted_; }
  /// After `wait`: a warning if the command ended by itself, and left processes running.
  [[nodiscard]] std::optional<Warning> left_running() const;
  /// If the command was told to terminate, tells the processes that it left behind too, and gives
  /// them a moment. Those that detached into a session of their own are left alone.
  void terminate_orphans(bool in_any_case = false) const;

 private:
  const SignalGate& gate_;
  std::vector<std::string> command_;
  std::set<pid_t> strangers_;  ///< Children from before, such as a shell's process substitution.
  std::unique_ptr<SignalRelay> relay_;
  pid_t id_ = 0;
  bool told_to_end_ = false;
  bool interrupted_ = false;
};

}  // namespace joulemark::detail::inline record_folder
