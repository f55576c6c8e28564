#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "model/recording.h"

namespace joulemark::detail::inline devices_folder {

struct Reading {
  Outcome outcome = Outcome::ok;
  std::int64_t value = 0;
  std::string error;  ///< Why the outcome is not ok.

  static Reading of(std::int64_t raw) { return {.value = raw}; }
  static Reading failure(std::string why) { return {Outcome::failed, 0, std::move(why)}; }
  [[nodiscard]] bool ok() const { return outcome == Outcome::ok; }
};

/// Takes one raw reading. It may block, must not throw, and is called by one thread at a time.
using Read = std::function<Reading()>;

struct Sensor {
  Channel channel;
  Read read;
  /// It takes the kernel long to compute, and no energy figure needs it often.
  bool slow_to_read = false;
  /// Under some drivers, each read lowers the device's energy counter for every program.
  bool intrusive = false;
};

/// Who used a GPU since it was last asked.
struct ProcessLoads {
  std::map<int, double> by_process;  ///< From 0 to 1, by the process's id on the host.
  bool pending = false;              ///< The GPU is busy, but the driver has not yet said for whom.
  /// The driver told only who has it open, and each was given an equal part of its utilization.
  bool only_listed = false;
  std::string error;
};

class GpuControl;

/// The part of a core that reading all the GPUs of a machine may take.
inline constexpr double gpus_cpu_budget = 0.035;

struct Device {
  DeviceInfo info;
  std::vector<Sensor> sensors;

  /// False for a GPU that the visibility variables hide from the job.
  bool visible = true;
  /// The N for which `cuda:N` names it. Several MIG slices may lie on one card.
  std::vector<int> ordinals;
  /// The ids of devices whose energy its sensor includes.
  std::vector<std::string> includes;
  /// A GPU inside the CPU's package, whose sensor sees it too.
  bool integrated = false;
  /// A board's input, which counts in the total if the parts cannot all be measured.
  bool feeds_board = false;
  /// A socket's rated power, where the firmware tells it.
  std::optional<Watts> tdp;
  /// The part of a core that reading it may take.
  double cpu_budget = 1;
  /// For GPUs whose drivers have them.
  std::function<ProcessLoads()> loads;
  std::shared_ptr<GpuControl> control;

  /// Keeps the sensor if it can be read now, or may come back. Otherwise keeps the reason.
  bool probe(Sensor sensor);
  /// Whether it has an energy or power sensor.
  [[nodiscard]] bool measured() const;
};

/// Picks the devices of a kind, and not their parts.
inline auto whole_of_kind(std::string_view kind) {
  return [kind](const Device& device) {
    return kind_of(device.info.id) == kind && !is_part(device.info.id);
  };
}

enum class Availability : std::uint8_t { ok, absent, denied, masked, failed };

std::string_view name_of(Availability state);

/// What one back end found. Devices that exist but cannot be read are listed too.
struct Finding {
  Availability state = Availability::ok;
  std::string reason;  ///< Both are set unless the state is ok.
  std::string remedy;
  std::vector<Device> devices;
  std::vector<Warning> warnings;
  std::string backend;  ///< The back end's name, which discovery fills in.
};

class CpuTicks;

struct JobCpus {
  std::shared_ptr<CpuTicks> ticks;
  std::vector<int> allowed;  ///< By the job's affinity.
  bool has_quota = false;
};

/// What back ends may know about the machine.
struct System {
  Path sysfs = "/sys";
  Path procfs = "/proc";
  /// Filled in as discovery goes, for the back ends that follow.
  int gpu_numbers_taken = 0;
  int grace_sockets = 0;  ///< That are measured.
  JobCpus cpus;
  /// Another job's GPU is not even read unless it is asked for, because it may hang.
  bool with_hidden_gpus = true;

  /// Honors JOULEMARK_SYSFS_ROOT. Throws Error if that names no folder.
  static System current();
};

}  // namespace joulemark::detail::inline devices_folder
