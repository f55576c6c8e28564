#pragma once

#include "analysis/tally.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline analysis_folder {

/// The job's share of one physical device, across runs. Times are on the recording's timeline.
class ShareAccount {
 public:
  /// Until when earlier runs have counted the processes of this one.
  [[nodiscard]] Nanos counted_until(const Header& header) const;

  /// `counted` is the curve that the device's energy was taken from, if this run gave any. Returns
  /// the share of the run's own processes, if that is known.
  std::optional<Joules> add(const Header& header, const RunTally& run, std::size_t device,
                            const CurveTotals* counted, Nanos end);

  /// Nothing if no run recorded shares.
  [[nodiscard]] std::optional<DeviceShare> of(Joules total) const;

 private:
  std::map<std::string, Nanos> counted_until_;  ///< By scope.
  ShareTotals sum_;
  std::string reason_;
  int runs_ = 0;
  bool incomplete_ = false;  ///< The share of some run is not known for all of its time.
};

/// What seems to be others' may be the work of a rank whose own share is unknown.
void doubt_others(DeviceShare& share, Joules total, const std::string& reason);

inline constexpr const char* too_short_for_shares = "the run was too short to tell who used it";

/// Whether nearly all of its energy is.
bool is_attributed(const DeviceReport& device);
/// The sum of the job's shares of the measured devices, or without any, of the estimated ones.
/// Nothing unless each is attributed.
std::optional<Joules> job_joules(const Report& report);

}  // namespace joulemark::detail::inline analysis_folder
