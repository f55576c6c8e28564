#pragma once

#include "analysis/energy_curve.h"
#include "analysis/status.h"

namespace joulemark::detail {

/// The sum of one curve over a run.
struct CurveTotals {
  Method basis = Method::counter;
  Joules joules;
  Nanos covered{};
  Nanos from_power{};  ///< The part of `covered` that came from power readings.
  /// The parts spent at a low utilization.
  Joules idle_joules;
  Nanos idle{};
  Nanos first = latest_time;
  Nanos last{};
  /// The extremes of the power readings.
  Watts lowest = machine_ceiling;
  Watts highest;
  Incidents incidents;

  [[nodiscard]] Watts mean() const { return joules / covered; }
};

struct DeviceTally {
  /// Energy before this time belongs to an earlier run on the same device.
  Nanos from{};
  /// One for each possible basis.
  std::vector<CurveTotals> curves;
  Status status;
  std::string fault;  ///< The first failure of a sensor that its energy depends on.

  /// Null unless that curve covers some time.
  [[nodiscard]] const CurveTotals* curve(Method basis) const;
};

struct RunTally {
  Nanos end{};  ///< The last sample's time, if the run has no ending.
  std::optional<int> exit_status;
  bool closed = false;
  bool live = false;  ///< Not closed only because it is this process's own, and still going.
  std::vector<DeviceTally> devices;
};

/// Sums a run's events in constant memory, by every basis that each device allows.
class Tally final : public Sink {
 public:
  /// `header` must outlive it. `from` has one time for each device, or is empty.
  explicit Tally(const Header& header, const std::vector<Nanos>& from = {});

  void samples(std::span<const Sample> batch) override;
  void fault(const Fault& fault) override;
  void end(const Ending& ending) override;
  void close() override { totals_.closed = true; }

  /// The totals so far. More events may follow.
  [[nodiscard]] RunTally result() const;

 private:
  const Header& header_;
  RunTally totals_;
  std::optional<Nanos> end_;
  std::vector<std::vector<EnergyCurve>> curves_;  ///< Parallel to DeviceTally::curves.
  Segments scratch_;
};

}  // namespace joulemark::detail
