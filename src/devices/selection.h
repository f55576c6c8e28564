#pragma once

#include "devices/discovery.h"
#include "devices/job_processes.h"

namespace joulemark::detail::inline devices_folder {

/// What the user asked to have measured.
struct Wanted {
  std::vector<std::string> devices;   ///< Selectors; none means all that the job can see.
  std::vector<std::string> sensors;   ///< Back ends; none means all.
  std::vector<std::string> required;  ///< Selectors that must be measured, not estimated.
  bool estimates = true;
  JobScope scope = JobScope::tree;
  std::vector<int> other_ranks;  ///< Processes whose use of a GPU is the job's too.

  std::optional<int> process;  ///< In place of this one, the first of the job's tree.
  /// Is told, from any thread, the id of a GPU and each process of the job that is seen to use it.
  std::function<void(const std::string&, int)> on_gpu_use;

  [[nodiscard]] bool includes_gpus() const;
};

/// Splits and checks a list such as "gpu:0,cpu". Throws UsageError, naming `option`. Without one,
/// the list is a window's, and may be empty.
std::vector<std::string> parse_selectors(std::string_view list, std::string_view option = "");
std::vector<std::string> parse_backends(std::string_view list);

/// Whether a selector names the device. The bare "gpu" names only those that the job can see.
bool selects(std::string_view selector, const Device& device);
/// The same among devices that were chosen before. No selectors name them all.
bool selects(const std::vector<std::string>& selectors, const DeviceInfo& info);
/// A selector that names none of them. A kind may be lacking if another selector names a device.
std::optional<std::string> unmatched(const std::vector<std::string>& selectors,
                                     const std::vector<DeviceInfo>& devices);

struct BackendState {
  int measured = 0;    ///< Devices.
  bool whole = false;  ///< It works, for all of its devices that the job can see.

  static BackendState of(const Finding& finding);
};

struct Selection {
  /// Those that are `in_total` do not overlap.
  std::vector<Device> devices;
  std::vector<Warning> warnings;
  std::vector<std::string> scopes;  ///< These two are for the header.
  bool kernel_sensors = false;
  std::map<std::string, BackendState> backends;  ///< Those that were tried.
};

/// Throws Error if a named device does not exist, or a required one is not measured.
Selection select(const Inventory& inventory, const Wanted& wanted);
/// Discovers this machine's devices, and selects from them.
Selection select_here(const Wanted& wanted);

}  // namespace joulemark::detail::inline devices_folder
