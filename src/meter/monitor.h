#pragma once

#include <set>

#include "base/json_fwd.h"
#include "meter/session.h"

namespace joulemark::detail::inline meter_folder {

/// Counts the devices' energy for as long as it lives, in constant memory and with nothing on disk.
/// It keeps looking for the sensors that it lacks, as their driver may not be ready yet.
class Monitor {
 public:
  explicit Monitor(Settings settings);

  /// Each device's counters, which never fall, its latest status, which back ends are up, and any
  /// new warning. It takes no new reading, so callers cannot choose the moment of one. Any thread
  /// may call it.
  Json state();

 private:
  struct Counters {
    std::array<Joules, all_bases.size()>
        highest{};  ///< By basis. A total so far may be revised down a little.
    std::optional<Joules> measured;
    std::optional<Joules> estimated;
    Nanos gap{};
    Nanos earlier_gaps{};        ///< Before the current run.
    std::set<std::string> said;  ///< The codes of warnings.
  };

  Json devices_state();
  Json device_state(const RunTally& run, std::size_t device);
  [[nodiscard]] bool sensors_appeared() const;
  void watch_anew();
  Nanos look();

  Settings settings_;
  Nanos pause_{};     ///< Before the next look.
  std::mutex mutex_;  ///< Guards the next four. Only the thread that looks changes the first two.
  std::map<std::string, BackendState> backends_;
  std::unique_ptr<Session> session_;
  std::vector<Warning> unsaid_;
  std::map<std::string, Counters> counters_;  ///< By UUID, or else by id.
  std::unique_ptr<Routine> looking_;
};

}  // namespace joulemark::detail::inline meter_folder
