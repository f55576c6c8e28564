#pragma once

#include <span>

#include "devices/sensor.h"

namespace joulemark::detail::inline record_folder {

/// How one sensor is read.
struct Pace {
  /// What it does about a demand. Each includes the ones before.
  enum class Duty : std::uint8_t {
    none,
    edges,  ///< It is read where the run begins and ends.
    cover,  ///< It is read until it has accounted for the time that is asked for.
    all,
  };

  Nanos cadence = latest_time;  ///< Between regular readings. The default is never.
  Nanos hurried{};              ///< The least between two readings for a demand.
  Duty duty = Duty::none;
};

/// What is known of a device's counter.
enum class CounterState : std::uint8_t { sound, on_trial, thinned, spoiled };

struct SensorCost {
  const Sensor* sensor = nullptr;
  Nanos cost{};  ///< The CPU time of one read.
};

/// Whether the counter costs more than `budget` allows, while cheaper readings can give the detail.
bool should_thin(std::span<const SensorCost> sensors, Nanos interval, double budget);

/// The paces at which one device's sensors take at most `budget`, a part of one core.
std::vector<Pace> plan_paces(std::span<const SensorCost> sensors, Nanos interval, double budget,
                             CounterState counter);

}  // namespace joulemark::detail::inline record_folder
