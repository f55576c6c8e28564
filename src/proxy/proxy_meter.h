#pragma once

#include <memory>
#include <string>
#include <utility>

#include "latency_tuning/latency_tuner.h"
#include "meter/meter_impl.h"

namespace joulemark::detail::inline proxy_folder {

/// All that `joulemark proxy` does besides HTTP. Its requests reach it as this process's marks.
class ProxyMeter {
 public:
  /// Starts measuring the server that has `port`, and tunes its GPUs if there are targets. Of
  /// `host`, it needs `start_guardian` and `warn`. Throws Error if the settings do not fit.
  ProxyMeter(Settings settings, int port, const LatencyTargets& targets, TuningHost host);

  /// Null unless it tunes.
  [[nodiscard]] LatencyTuner* tuner() const { return tuner_.get(); }
  /// The counters so far, which never fall. One thread at a time may call it.
  [[nodiscard]] Json counters();
  /// Puts the clocks back, and returns the summary and the JSON result.
  std::pair<std::string, std::string> finish();

 private:
  EnergyUnit unit_;
  bool wants_json_;
  std::map<std::string, Joules> uncounted_;  ///< By model, of requests without counts of tokens.
  std::shared_ptr<MeterImpl> meter_;
  std::unique_ptr<LatencyTuner> tuner_;
};

}  // namespace joulemark::detail::inline proxy_folder
