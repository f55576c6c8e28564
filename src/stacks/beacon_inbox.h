#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "format/stack_file.h"

namespace joulemark::detail::inline stacks_folder {

/// Takes in what the beacon library learns in a job's PyTorch processes: when their GPUs ran the
/// work that they launched.
class BeaconInbox {
 public:
  /// `gpus` has ids by UUID. Returns NAME=VALUE for the command, to have the CUDA driver load the
  /// library. There are none if it is not installed, or another tool has the driver load its own.
  std::vector<std::string> open(std::map<std::string, std::string> gpus);
  /// Anybody may send, so only the messages of a process that was admitted are kept.
  void admit(int process) { senders_.insert(process); }
  /// Writes what has come, and does not wait.
  void collect(StackWriter& writer);
  [[nodiscard]] bool has_heard_from(int process) const { return heard_.contains(process); }
  [[nodiscard]] bool has_heard_any() const { return !heard_.empty(); }

 private:
  File socket_;
  std::map<std::string, std::string> gpus_;
  std::set<int> senders_;
  std::set<int> heard_;
};

}  // namespace joulemark::detail::inline stacks_folder
