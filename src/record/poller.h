#pragma once

#include <vector>

#include "base/clock.h"
#include "record/counter_trial.h"
#include "record/pacing.h"
#include "record/read_cost.h"

namespace joulemark::detail::inline record_folder {

struct Batch {
  std::vector<Sample> samples;
  std::vector<Fault> faults;
};

/// Requests for readings ahead of the regular schedule.
struct Demand {
  /// Every sensor is to be read once at or after this time.
  Nanos read_after{};
  /// Counters are to be read quickly until an update accounts for all energy up to this time.
  Nanos cover{};
  /// The same two, where the run begins or ends. Sensors that are read rarely heed only these.
  Nanos edge_read{};
  Nanos edge_cover{};

  static Demand edge(Nanos read_after, Nanos cover) {
    return {read_after, cover, read_after, cover};
  }
  void raise_to(const Demand& other);
  [[nodiscard]] bool includes(const Demand& other) const {
    return read_after >= other.read_after && cover >= other.cover && edge_read >= other.edge_read &&
           edge_cover >= other.edge_cover;
  }
};

/// Decides when to read each sensor of one device, and reads them. It has no thread of its own.
class Poller {
 public:
  /// The sensors' channels are numbered from `first_channel`.
  Poller(const Device& device, std::uint32_t first_channel, Nanos interval, const Clock& clock);

  /// Reads the sensors that are due within `slack`, or that `demand` asks for. Returns about
  /// how long that took.
  Nanos poll(const Demand& demand, Nanos slack, Batch& out);

  /// The time between regular readings of its most frequently read sensor.
  [[nodiscard]] Nanos cadence() const { return cadence_; }
  /// Whether it reads no energy or power, so that the exact time of a reading does not matter.
  [[nodiscard]] bool can_wait() const { return can_wait_; }
  /// When it next has a regular reading to take.
  [[nodiscard]] Nanos next_due() const { return next_due_; }
  /// The latest demand that is already met.
  [[nodiscard]] Demand met() const;

  /// What it has found out, and how often it now reads one of the device's sensors.
  [[nodiscard]] CounterState counter_state() const { return counter_state_; }
  [[nodiscard]] Nanos cadence_of(std::size_t sensor) const { return entries_[sensor].pace.cadence; }

 private:
  /// Each poll looks at the first four of every entry, so they share one line of the cache.
  struct alignas(64) Entry {
    Pace pace;
    Nanos due{};
    Nanos last_read{};
    Nanos covered{};
    Sensor sensor;
    std::uint32_t channel = 0;
    ReadCost cost;
    Nanos first_read{};
    std::optional<std::int64_t> value;
    bool moved = false;
    /// Power that stands in for a counter, and so is worth waiting one update for.
    bool awaits_update = false;
    std::string last_error;
    int faults = 0;

    void note(const Reading& reading, Nanos time, Batch& out);
    [[nodiscard]] Demand met() const;
  };

  [[nodiscard]] const Entry* entry_of(Quantity quantity) const;
  [[nodiscard]] bool wanted(const Entry& entry, const Demand& demand, Nanos time,
                            Nanos slack) const;
  Reading read(Entry& entry, Nanos& time);
  void follow_trial(const CounterTrial& trial, std::uint32_t counter, Batch& out);
  void adapt(Batch& out);
  bool slept_since_last_poll(Nanos time);
  void rest_after_update(const Entry& counter, Nanos previous_read);

  std::vector<Entry> entries_;
  bool can_wait_;
  Nanos interval_;
  double budget_;
  std::optional<CounterTrial> trial_;  ///< While it lasts.
  CounterState counter_state_ = CounterState::sound;
  bool news_ = false;  ///< The paces may need to change.
  Nanos cadence_ = latest_time;
  Nanos polled_{};
  Nanos next_due_{};
  Nanos last_update_{};
  int punctual_updates_ = 0;  ///< In a row, one period after the one before.
  const Clock* clock_;
  Nanos suspended_;
};

}  // namespace joulemark::detail::inline record_folder
