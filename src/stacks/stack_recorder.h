#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "joulemark/basics.h"

namespace joulemark::detail::inline stacks_folder {

/// Records the stacks and CPU times of a process and all its descendants. No
/// failure of it harms them. Its functions are called in this order, on one thread.
class StackRecorder {
 public:
  StackRecorder();
  ~StackRecorder();
  StackRecorder(const StackRecorder&) = delete;
  StackRecorder& operator=(const StackRecorder&) = delete;

  /// For Wanted::on_gpu_use.
  [[nodiscard]] std::function<void(const std::string&, int)> gpu_listener() const;
  /// If a GPU is measured.
  void expect_gpu();
  /// For a command that is still to start. It is as `BeaconInbox::open`.
  std::vector<std::string> ask_for_beacons(std::map<std::string, std::string> gpus);
  /// Before this thread starts a command, so that a compiled one is sampled from its first moment.
  void expect(const std::vector<std::string>& command);
  /// `run` is the folder to record in. If the process `is_new`, all of its CPU time so far counts.
  void start(const Path& run, int process, bool is_new);
  /// Returns the one warning about what could not be sampled, if any.
  std::optional<Warning> finish();

 private:
  class Follower;
  std::shared_ptr<Follower> follower_;
};

}  // namespace joulemark::detail::inline stacks_folder
