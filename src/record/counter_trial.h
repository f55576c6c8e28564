#pragma once

#include "devices/sensor.h"

namespace joulemark::detail {

/// Finds out, in the first moments of a run, whether a counter keeps up while it is read often.
///
/// On some drivers each read costs the counter 10 ms of energy, so at `pace` it keeps half or less.
/// One update that matches the power readings clears it. If three fall short, it is spoiled. But
/// where the readings could be the ones at fault, it must also recover in a pause without reads.
class CounterTrial {
 public:
  enum class Stage : std::uint8_t { reading, pausing, cleared, spoiled };
  static constexpr Nanos pace = 20ms;

  /// `backup` may be null. Power readings above `ceiling` are no evidence.
  CounterTrial(const Channel& counter, const Channel& power, const Channel* backup, Watts ceiling);

  /// Takes each reading of the three channels.
  void add(const Channel& channel, const Reading& reading, Nanos time);

  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] bool over() const { return stage_ == Stage::cleared || stage_ == Stage::spoiled; }
  /// When the counter may be read again.
  [[nodiscard]] Nanos pause_end() const { return start_.time + pause; }
  /// Whether the counter has just changed, so that power is to be read at once.
  [[nodiscard]] bool awaits_power() const { return awaits_power_; }
  /// Whether its readings so far may turn out to be spoiled.
  [[nodiscard]] bool in_doubt() const { return in_doubt_ && !over(); }
  /// What it counted, in parts of what the power readings said.
  [[nodiscard]] double kept() const { return kept_; }

 private:
  static constexpr Nanos pause = 550ms;

  /// The three channels' joules so far.
  struct Sums {
    Nanos time{};
    double counted = 0;
    double power = 0;
    double backup = 0;
  };

  void integrate_until(Nanos time);
  void restart();
  void add_count(std::optional<double> joules, Nanos time);
  void judge_update();
  void judge_pause();
  void try_again();

  bool has_backup_;
  bool exact_;   ///< A power reading is the mean of just one update.
  bool trusty_;  ///< Some readings see all the time, and cover what the counter does.
  Watts ceiling_;

  Stage stage_ = Stage::reading;
  std::optional<Nanos> began_;
  Sums sums_;
  std::optional<Watts> power_;
  std::optional<Watts> backup_;
  std::optional<double> joules_;
  Sums start_;            ///< Of the stretch that is being judged.
  bool aligned_ = false;  ///< It began at an update.
  Nanos read_at_{};
  bool awaits_power_ = false;
  int reads_ = 0;
  int rounds_ = 0;
  bool in_doubt_ = false;
  double kept_ = 1;
  double watts_while_read_ = 0;
};

}  // namespace joulemark::detail
