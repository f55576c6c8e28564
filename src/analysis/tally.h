#pragma once

#include "analysis/agreement.h"
#include "analysis/energy_curve.h"
#include "analysis/share_split.h"
#include "analysis/status.h"

namespace joulemark::detail::inline analysis_folder {

/// The sum of one curve over a run.
struct CurveTotals {
  Basis basis = Basis::counter;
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
  std::int64_t readings = 0;
  Watts latest;
  Nanos still{};  ///< For which they have had the latest value.
  Nanos longest_still{};
  Incidents incidents;
  std::optional<ShareTotals> share;

  [[nodiscard]] Watts mean() const { return joules / covered; }
};

/// Energy over the part of some time for which there are readings.
struct Spent {
  Joules joules;
  Nanos covered{};

  [[nodiscard]] std::optional<Watts> mean() const {
    return covered > 0ns ? std::optional(joules / covered) : std::nullopt;
  }
};

struct DeviceTally {
  /// Energy before this time belongs to an earlier run on the same device.
  Nanos from{};
  /// One for each possible basis.
  std::vector<CurveTotals> curves;
  Agreement agreement;  ///< Of its counter with its power readings.
  Status status;
  std::string fault;  ///< The first failure of a sensor that its energy depends on.
  std::string share_fault;
  Fault counter;  ///< What the sampler found of it, if its kind is not `failure`.

  /// Null unless that curve covers some time.
  [[nodiscard]] const CurveTotals* curve(Basis basis) const;
  /// What that curve has gained. A total so far may be revised down a little, which gains nothing.
  [[nodiscard]] Spent since(const DeviceTally& earlier, Basis basis) const;
};

struct RunTally {
  Nanos end{};  ///< The last sample's time, if the run has no ending.
  std::optional<int> exit_status;
  bool closed = false;
  bool live = false;  ///< Not closed only because it is this process's own, and still going.
  std::vector<DeviceTally> devices;
  std::vector<Warning> warnings;
};

/// From when a run counts for a device. Before that, an earlier run does.
struct CountedFrom {
  Nanos energy{};
  Nanos job{};  ///< For the share of its processes.
};

/// Sums a run's events in constant memory, by every basis that each device allows.
class Tally : public Sink {
 public:
  /// `header` must outlive it. `from` has an entry for each device, or is empty.
  explicit Tally(const Header& header, const std::vector<CountedFrom>& from = {});

  void samples(std::span<const Sample> batch) override;
  void fault(const Fault& fault) override;
  void warning(const Warning& warning) override { totals_.warnings.push_back(warning); }
  void end(const Ending& ending) override;
  void close() override { totals_.closed = true; }

  /// The totals so far. More events may follow.
  [[nodiscard]] RunTally result() const;

 private:
  const Header& header_;
  RunTally totals_;
  std::optional<Nanos> end_;
  std::vector<std::vector<EnergyCurve>> curves_;  ///< Parallel to DeviceTally::curves.
  std::vector<std::vector<ShareSplit>> splits_;   ///< The same, for devices with a share.
  Segments scratch_;
};

}  // namespace joulemark::detail::inline analysis_folder
