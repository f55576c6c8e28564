#pragma once

#include <algorithm>
#include <cmath>

#include "analysis/analysis.h"
#include "driven_clock.h"
#include "record/poller.h"

namespace joulemark::detail {

/// A run whose events are given by a function.
class ScriptedRun final : public Run {
 public:
  ScriptedRun(Header header, std::function<void(Sink&)> script)
      : Run(std::move(header)), script_(std::move(script)) {}

  std::vector<Warning> read_events(Sink& sink) const override {
    script_(sink);
    return {};
  }

 private:
  std::function<void(Sink&)> script_;
};

/// One device, polled by the real scheduler on a driven clock.
class Rig {
 public:
  /// A sensor whose raw value is a function of the seconds for which the machine has been awake.
  void add(const Channel& channel, const std::function<double(double)>& value_at) {
    sensors_.push_back({channel, [this, value_at] {
                          const double value = value_at(clock.awake());
                          return std::isnan(value) ? Reading::failure("no reading")
                                                   : Reading::of(std::llround(value));
                        }});
    header.channels.push_back(channel);
  }

  /// Polls on the device's own schedule, and once more at the end.
  void run(Nanos length, Sink& sink) {
    if (!poller_) poller_.emplace(Device{header.devices[0], sensors_}, 0, header.interval, clock);
    for (const Nanos end = clock.time() + length;;) {
      Batch batch;
      poller_->poll(Demand::edge(clock.time() == end ? end : 0ns, 0ns), header.interval / 2, batch);
      for (const Fault& fault : batch.faults) sink.fault(fault);
      sink.samples(batch.samples);
      if (clock.time() == end) return;
      clock.sleep(std::min(poller_->cadence(), end - clock.time()));
    }
  }

  /// Ends the run, and polls on for a slow counter's last update.
  void finish(Sink& sink) {
    sink.end({clock.time()});
    run(200ms, sink);
    sink.close();
  }

  Report report(const std::function<void(Sink&)>& script) {
    const auto whole = [&](Sink& sink) {
      script(sink);
      finish(sink);
    };
    return analyze(Recording{{std::make_shared<ScriptedRun>(header, whole)}}).report;
  }

  Report report(Nanos length) {
    return report([&](Sink& sink) { run(length, sink); });
  }

  DrivenClock clock;
  Header header{.host = "node",
                .boot = "boot",
                .begin = DrivenClock::start,
                .interval = 20ms,
                .devices = {{.id = "cpu:0", .ceiling = socket_ceiling}}};

 private:
  std::vector<Sensor> sensors_;
  std::optional<Poller> poller_;
};

inline Channel rapl_counter(double range) { return {.scale = 1e-6, .range = range, .period = 1ms}; }
inline Channel gpu_counter() { return {.scale = 1e-3, .period = 100ms}; }
inline Channel gpu_power() { return {.quantity = Quantity::power, .scale = 1e-3, .period = 100ms}; }

}  // namespace joulemark::detail
