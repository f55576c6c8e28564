#pragma once

#include "model/recording.h"

// Other tools' totals as a run, so that every output serves them as it serves readings.
namespace joulemark::detail::inline import_folder {

struct StatedSpan {
  std::string name;
  Nanos start{};
  Nanos length{};
  std::vector<std::optional<Joules>> joules;  ///< For each of the log's devices.
};

/// The most joules that one window may state.
inline constexpr double most_stated_joules = 1e12;

/// A run whose regions are the windows. `header` needs only its devices, each with a `stated`
/// method. `period` is that of the other tool's sensors, if it is known.
///
/// Windows may overlap, so their joules are not added: each one accounts for what the shorter ones
/// within it leave. The time between windows is a gap.
std::shared_ptr<const Run> stated_run(Header header, std::vector<StatedSpan> windows,
                                      Nanos period = {});

/// Gives rows that are known only by their end and length a time each, so that none overlap.
class RowClock {
 public:
  /// Rows must come in the order of their starts. The header says so if some have overlapped by
  /// more than rounding explains.
  std::shared_ptr<const Run> run_of(Header header, StatedSpan window, Nanos end);

 private:
  Nanos free_from_{};
  Nanos stated_end_{};
  bool overlapped_ = false;
};

}  // namespace joulemark::detail::inline import_folder
