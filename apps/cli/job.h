#pragma once

#include <optional>
#include "commands.h"
#include "meter/session.h"
#include "record/child.h"
#include "stacks/stack_recorder.h"

namespace joulemark::cli {

/// What --pid and --functions add to `run` and `watch`. Its functions are called in this order.
class FollowedJob {
 public:
  /// Throws UsageError, or Error if there is no such process.
  explicit FollowedJob(const Arguments& arguments);

  /// The process that is already running, if one was named.
  [[nodiscard]] std::optional<int> process() const { return process_; }
  [[nodiscard]] bool has_functions() const { return stacks_.has_value(); }

  /// Discovers the devices as the job sees them. `wanted` and the rest are as for
  /// `discover_patiently`.
  detail::Selection select(const detail::SignalGate& gate, detail::Wanted wanted,
                           int failure_status);
  /// Just before the session begins.
  detail::Session::Options prepare(detail::Session::Options options);
  /// NAME=VALUE for the command.
  [[nodiscard]] std::vector<std::string> variables(const detail::Session& session) const;
  /// `command` is the process that has just been started, if any.
  void begin(detail::Session& session, std::optional<int> command);
  void end(detail::Session& session);

 private:
  std::optional<int> process_;
  std::optional<detail::StackRecorder> stacks_;
  bool wants_beacons_ = false;
  std::vector<std::string> variables_;  ///< Those that the beacons need.
};

/// Waits until `time`. False if a signal asked to stop first, or the process ended.
bool sleep_until(const detail::SignalGate& gate, detail::Nanos time, std::optional<int> process);

}  // namespace joulemark::cli
