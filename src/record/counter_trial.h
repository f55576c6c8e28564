#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline record_folder {

/// Finds out whether a counter keeps up while it is read often.
///
/// On some drivers each read costs the counter 10 ms of energy, so at `pace` it keeps half or less.
/// If three updates fall short of the power readings, it is spoiled. But where those readings could
/// be the ones at fault, it must also recover in a pause without reads. One that keeps up may have
/// been lucky, so it is watched for some seconds more, at its usual pace.
class CounterTrial {
 public:
  enum class Stage : std::uint8_t { reading, pausing, watching, cleared, spoiled };
  static constexpr Nanos pace = 20ms;
  /// Blind power readings can be several times off. Read this often, a counter
  /// that reads lower loses more than that could hide.
  static constexpr Nanos blind_pace = 12ms;

  /// `backup` may be null. Power readings above `ceiling` are no evidence.
  CounterTrial(const Channel& counter, const Channel& power, const Channel* backup, Watts ceiling);

  /// Takes each reading of the three channels.
  void add(const Channel& channel, const Reading& reading, Nanos time);

  [[nodiscard]] Stage stage() const { return stage_; }
  /// Whether it needs the sensors read in its own way.
  [[nodiscard]] bool active() const { return stage_ <= Stage::pausing; }
  /// When the counter may be read again.
  [[nodiscard]] Nanos pause_end() const { return start_.time + pause; }
  /// Whether the counter has just changed, so that power is to be read at once.
  [[nodiscard]] bool awaits_power() const { return awaits_power_; }
  /// Whether its readings so far may turn out to be spoiled.
  [[nodiscard]] bool in_doubt() const { return in_doubt_ && active(); }
  /// What it counted, in parts of what the power readings said.
  [[nodiscard]] double kept() const { return kept_; }

 private:
  static constexpr Nanos pause = 650ms;

  /// Joules by the counter, and by the lower and the higher of the two kinds of reading.
  struct Stretch {
    Nanos length{};
    double counted = 0;
    double least = 0;
    double most = 0;
  };
  /// The three channels' joules so far.
  struct Sums {
    Nanos time{};
    double counted = 0;
    double power = 0;
    double backup = 0;
  };

  void integrate_until(Nanos time);
  [[nodiscard]] Stretch stretch() const;
  void begin(Stage stage);
  void add_count(std::optional<double> joules, Nanos time);
  void judge_update();
  void judge_pause();
  void judge_watch();

  bool has_backup_;
  bool suspect_;
  bool exact_;   ///< A power reading is the mean of just one update.
  bool trusty_;  ///< Some readings see all the time, and cover what the counter does.
  Watts ceiling_;

  Stage stage_ = Stage::reading;
  Sums sums_;
  std::optional<Watts> power_;
  std::optional<Watts> backup_;
  std::optional<double> joules_;
  Nanos read_at_{};
  Nanos changed_at_{};
  bool awaits_power_ = false;

  Sums start_;            ///< Of the stretch that is being judged.
  bool aligned_ = false;  ///< It began at an update.
  Watts backup_at_start_;
  Watts power_before_;  ///< The reading that came with the update before.
  int pauses_ = 0;
  bool recovered_before_ = false;
  bool in_doubt_ = false;
  double kept_ = 1;
  double watts_while_read_ = 0;
};

}  // namespace joulemark::detail::inline record_folder
