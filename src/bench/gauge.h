#pragma once

#include <set>
#include "meter/session.h"

namespace joulemark::detail::inline bench_folder {

/// What a session's devices have spent and hold so far. It covers the measured devices in the
/// total, or else the estimated ones.
struct Level {
  struct Device {
    std::size_t index = 0;
    Basis counted{};  ///< As the report has it.
    Basis read{};     ///< Power readings if there are any, which are steadier over a moment.
  };

  Nanos time{};
  RunTally tally;
  std::vector<Device> devices;
  bool measured = false;
  double gpu_memory = 0;
  double gpu_utilization = 0;  ///< The highest of the latest readings, in percent.

  /// Nothing unless every device has readings since then.
  [[nodiscard]] std::optional<Watts> watts_since(const RunTally& earlier,
                                                 Basis Device::* basis) const;
};

/// Without the devices whose ids are `left_out`.
Level level_of(const Header& header, Nanos time, RunTally tally,
               const std::set<std::string>& left_out);

/// Tells what the machine draws before and after a run.
struct Gauge {
  Session& session;  ///< It must count past its end.
  const Clock& clock;
  std::function<void(Nanos)> sleep;  ///< It may throw, to end a wait.
  std::set<std::string> left_out;

  /// The level after that long.
  [[nodiscard]] Level after(Nanos wait) const;
};

}  // namespace joulemark::detail::inline bench_folder
