#pragma once

#include <array>

#include "model/recording.h"

namespace joulemark::detail::inline analysis_folder {

/// A quantity other than energy or power, over a run.
struct Statistic {
  std::optional<double> latest;
  std::optional<double> peak;
  double integral = 0;  ///< Of the value over `time`, in seconds.
  Seconds time{};

  [[nodiscard]] std::optional<double> mean() const;
  void merge(const Statistic& later);
};

/// Whether the channel tells of its device's state. The busy time behind an estimate of memory is
/// the CPU's.
inline bool is_status(const Header& header, const Channel& channel) {
  return !tells_energy(channel.quantity) && (channel.quantity != Quantity::busy_time ||
                                             kind_of(header.devices[channel.device].id) != "ram");
}

/// Follows a device's utilization, memory, temperature, clocks and throttling.
class Status {
 public:
  void add(const Channel& channel, const Sample& sample);
  void merge(const Status& later);

  /// A CPU's busy time shows as utilization. Throttling is 1 while it lasts, and otherwise 0.
  [[nodiscard]] const Statistic& operator[](Quantity quantity) const {
    return statistics_.at(static_cast<std::size_t>(quantity));
  }

 private:
  std::array<Statistic, quantity_count> statistics_;
  std::array<std::optional<Sample>, quantity_count> previous_;
};

}  // namespace joulemark::detail::inline analysis_folder
