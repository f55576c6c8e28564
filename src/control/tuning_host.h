#pragma once

#include <functional>

#include "base/clock.h"
#include "base/json_fwd.h"
#include "devices/sensor.h"

namespace joulemark::detail::inline control_folder {

/// Takes this rank's message, and returns those of all ranks, in order.
using Gather = std::function<std::vector<std::string>(const std::string&)>;

/// What a tuner needs from the program that it runs in.
struct TuningHost {
  /// This rank's devices. It may throw Error.
  std::function<std::vector<Device>()> find;
  /// Starts a guardian, for want of joulemarkd, and returns the socket to it.
  std::function<File()> start_guardian;
  /// Every rank gets those that end the tuning, and only the first rank the others.
  std::function<void(const Warning&)> warn;
  Gather gather = [](const std::string& message) { return std::vector{message}; };
  Clock* clock = &system_clock();
  /// Who has said that the devices are this job's: the user, the framework, or nobody.
  enum class Choice : std::uint8_t { named, used, visible };
  Choice choice = Choice::named;
};

/// All ranks call it together, and get what `make` gave on each. If it throws Error on any, all
/// throw that, so that none is left waiting.
std::vector<nlohmann::json> from_all_ranks(const Gather& gather, const std::function<Json()>& make);

}  // namespace joulemark::detail::inline control_folder
