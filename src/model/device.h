#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "joulemark/basics.h"

namespace joulemark::detail::inline model_folder {

/// What a channel measures. A raw value times the channel's scale is in the unit given here.
enum class Quantity : std::uint8_t {
  energy,        ///< Joules, cumulative.
  power,         ///< Watts.
  busy_time,     ///< Seconds at full utilization, cumulative.
  utilization,   ///< Percent.
  memory,        ///< Bytes in use.
  temperature,   ///< Degrees Celsius.
  clock,         ///< MHz.
  memory_clock,  ///< MHz.
  throttle,      ///< NVML's clock-event bits.
  job_time,      ///< The job's part of `all_time`, which is read just after it.
  all_time,      ///< Seconds for which anybody kept all of the device busy, cumulative.
  backup_power,  ///< Watts, from a second source that is safe to read where `power` may not be.
};
inline constexpr std::size_t quantity_count = 12;

inline bool tells_power(Quantity quantity) {
  return quantity == Quantity::power || quantity == Quantity::backup_power;
}
inline bool tells_energy(Quantity quantity) {
  return quantity == Quantity::energy || tells_power(quantity);
}

inline bool tells_share(Quantity quantity) {
  return quantity == Quantity::job_time || quantity == Quantity::all_time;
}

/// The clock-event bits that mean a slowdown for power or heat.
inline constexpr std::uint64_t throttling_bits = 0x4U | 0x8U | 0x20U | 0x40U | 0x80U;

std::string_view name_of(Quantity quantity);
std::optional<Quantity> quantity_named(std::string_view name);
std::string_view name_of(Method method);

/// One quantity of one device. A device has at most one channel for each quantity.
struct Channel {
  Quantity quantity = Quantity::energy;
  double scale = 1;
  /// The raw value at which a counter returns to zero; 0 if it never does, or it is unknown.
  double range = 0;
  /// How often the hardware is expected to publish a new value; 0 if that is unknown.
  Nanos period{};
  /// The time that one power reading averages, if it is known.
  std::optional<Nanos> averaging;
  /// A counter of a kind known to go wrong: used only if the power readings agree with it.
  bool suspect = false;
  /// The file or call behind it, for messages.
  std::string source;
  /// Index into Header::devices.
  std::uint32_t device = 0;

  /// Whether readings are stale for long enough that the time of each update matters.
  [[nodiscard]] bool stepped() const { return period > 5ms; }
  /// Whether its power readings are known to see only a part of the time.
  [[nodiscard]] bool blind() const { return averaging && *averaging < period; }
  /// Whether they are known to average so long that they trail the power.
  [[nodiscard]] bool trails() const { return averaging && *averaging >= 500ms && *averaging <= 1s; }
  /// By how much.
  [[nodiscard]] Nanos trail() const { return trails() ? averaging.value_or(0ns) / 2 : 0ns; }
};

/// What a curve of energy is built from.
enum class Basis : std::uint8_t { counter, power, backup_power, estimate };
inline constexpr std::array all_bases{Basis::counter, Basis::power, Basis::backup_power,
                                      Basis::estimate};
Method method_of(Basis basis);
/// The channel that it mainly rests on.
Quantity quantity_of(Basis basis);
/// Which readings give regions their energy where the counter is read rarely. A long average is
/// truer than readings that miss most of the time. `backup` may be null.
inline Basis detail_beside_rare_counter(const Channel& power, const Channel* backup) {
  return power.blind() && backup != nullptr && backup->trails() ? Basis::backup_power
                                                                : Basis::power;
}

/// Power as a curve over utilization, for a device whose sensor cannot be read.
struct PowerModel {
  Watts idle;
  Watts full;
  double low = 1;  ///< The band, as factors of the estimate.
  double high = 1;
  std::string basis;  ///< The model in words.
  /// The logical CPUs that it stands for. Ranks pinned to different ones each add their own.
  std::vector<int> cpus;
  std::string reason;  ///< Why there is no sensor; empty if there is one and this is its fallback.
  double bend = 1;     ///< Power rises with utilization to this exponent.
};

/// More than any one chip, socket or machine draws.
inline constexpr Watts chip_ceiling{5'000};
inline constexpr Watts socket_ceiling{2'000};
inline constexpr Watts machine_ceiling{30'000};

struct DeviceInfo {
  std::string id;
  std::string name;
  std::string uuid;
  std::string backend;  ///< The back end.
  std::string error;    ///< Why it has no energy or power channel.
  bool in_total = true;
  bool shared = false;
  Watts ceiling = chip_ceiling;
  std::optional<PowerModel> model;
  /// Other names that select it: "cuda:0", or the id of its card's second die.
  std::vector<std::string> aliases;
  /// The device whose sensor sees this one too, if that is why it is not in the total.
  std::string within;
  /// Set where another tool did the measuring, to how it did. Each sample of the energy channel
  /// is then the energy since the sample before, or fails for a gap.
  std::optional<Method> stated;
  std::string share_error;     ///< Why the job's share of it cannot be known.
  std::optional<Watts> limit;  ///< The highest power limit that it may have during the run.

  bool if_used = false;  ///< A GPU that nobody named, and that counts only if the job uses it.

  /// Readings above this are false. No GPU holds twice its limit for as long as a reading takes.
  [[nodiscard]] Watts most_watts() const { return limit ? std::min(ceiling, *limit * 2) : ceiling; }
};

/// Adds a device's part to the sums of a window, region or report.
template <class Sums>
void add_part(Sums& sums, Joules part, bool estimated) {
  const Joules measured = sums.measured_joules.value_or(Joules{}) + part * (estimated ? 0 : 1);
  const Joules modelled = sums.estimated_joules.value_or(Joules{}) + part * (estimated ? 1 : 0);
  sums.measured_joules = measured;
  sums.estimated_joules = modelled;
  sums.joules = measured + modelled;
}

template <class Sums>
bool mostly_estimated(const Sums& sums) {
  return sums.estimated_joules > sums.measured_joules;
}

/// "gpu" for "gpu:0", "cpu" for "cpu:0/core", "platform" for "platform/battery".
std::string_view kind_of(std::string_view id);
/// Whether the id names a part of another device, as "cpu:0/core" does.
bool is_part(std::string_view id);

}  // namespace joulemark::detail::inline model_folder
