#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"

namespace joulemark::detail::inline import_folder {

// What the headings of a table of readings say, whoever wrote them.

enum class Measure : std::uint8_t {
  power,       ///< At the row's time.
  counter,     ///< Energy since some moment.
  mean_power,  ///< These two are for the time since the row before.
  increment
};

inline bool is_energy(Measure measure) {
  return measure == Measure::counter || measure == Measure::increment;
}
inline bool covers_interval(Measure measure) { return measure >= Measure::mean_power; }

/// The device that some words name.
struct Consumer {
  std::string kind;  ///< "gpu", "cpu" or "ram"; empty if they name none of these.
  std::optional<int> index;
  std::string part;  ///< Any other words, as "core" in "CPU core power".
  bool all = false;  ///< They speak of a total, or of the machine.

  [[nodiscard]] bool is_blank() const { return kind.empty() && part.empty() && !all; }
};

struct EnergyHeading {
  Measure measure = Measure::power;
  std::optional<double> scale;  ///< To watts or joules, if it gives the unit.
  Consumer consumer;
  int rank = 0;      ///< Of several for one device, the lowest is the best.
  bool sure = true;  ///< False for one such as "disk_w", whose letter may be no unit.
};

/// Nothing if it is of something else, such as a power limit or a power factor.
std::optional<EnergyHeading> energy_heading(std::string_view title);
Consumer consumer_of(std::string_view words);

/// To watts, or to joules. Nothing if it is no such unit.
std::optional<double> unit_scale(std::string_view unit, bool of_energy);

struct TimeHeading {
  std::optional<Nanos> unit;
  int rank = 0;          ///< Of several, the lowest is the best.
  bool elapsed = false;  ///< It counts from the start of the log.
};

std::optional<TimeHeading> time_heading(std::string_view title);

/// Whether it is about a GPU, as "gpu_util" and "GPU Clock [MHz]" are.
bool speaks_of_gpu(std::string_view title);

}  // namespace joulemark::detail::inline import_folder
