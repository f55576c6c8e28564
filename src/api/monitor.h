#pragma once

#include <set>

#include "analysis/tally.h"
#include "api/settings.h"
#include "base/json.h"
#include "record/recorder.h"

namespace joulemark::detail {

/// Counts the devices' energy for as long as it lives, in constant memory and with nothing on disk.
class Monitor {
 public:
  explicit Monitor(Settings settings);

  /// Each device's counters, which never fall, its latest status, and any new warning. It takes no
  /// new reading, so callers cannot choose the moment of one. Any thread may call it.
  Json state();

 private:
  struct Counters {
    std::array<Joules, 3> highest{};  ///< By basis. A total so far may be revised down a little.
    std::optional<Joules> measured;
    std::optional<Joules> estimated;
    Nanos gap{};
    std::set<std::string> said;  ///< The codes of warnings.
  };

  Json device_state(const RunTally& run, std::size_t device, std::vector<Warning>& warnings);

  Header header_;
  std::vector<Warning> unsaid_;
  std::unique_ptr<Tally> tally_;
  std::vector<Counters> counters_;
  std::unique_ptr<Recorder> recorder_;  ///< Last, because its threads use the others.
};

}  // namespace joulemark::detail
