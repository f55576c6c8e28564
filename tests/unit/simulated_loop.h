#pragma once

#include <map>

#include "setting_tuning/setting_tuner.h"
#include "simulated_gpu.h"

namespace joulemark::detail {

/// A step's time, in any unit, and its watts, by the limit or the clock.
using TrueCurve = std::map<double, std::pair<double, double>>;

/// Its steps are cheapest at 150 W.
inline const TrueCurve& made_up_limits() {
  static const TrueCurve curve{
      {200, {1, 195}}, {175, {1.01, 170}}, {150, {1.03, 145}}, {125, {1.4, 122}}, {100, {2.2, 99}}};
  return curve;
}

/// A third of a step follows the clock. Within 5% more time, 1230 MHz is cheapest.
inline TrueCurve made_up_clocks() {
  TrueCurve curve;
  for (int megahertz = 210; megahertz <= 1410; megahertz += 15) {
    const double part = megahertz / 1410.0;
    curve[megahertz] = {0.7 + 0.3 / part, 70 + 120 * part * part * part};
  }
  return curve;
}

struct LoopShape {
  TrueCurve curve = made_up_limits();
  double seconds = 0.02;  ///< Of a step at the highest setting.
  double scatter = 0;     ///< The deviation of a step's time, as a part of it.
  /// Steps become up to 10% slower or faster over 20,000, in waves of 5% on top.
  bool drifts = false;
};

/// A loop under the whole tuner, with its recorder, its windows and a lease, on a driven clock. It
/// knows what each step would have taken at the highest setting.
class SimulatedLoop {
 public:
  SimulatedLoop(unsigned seed, const TuningOptions& options, LoopShape given = {})
      : gpu(seed), shape(std::move(given)), knob_(options.knob) {
    if (knob_ == Knob::limit) {
      gpu.control->limit = {shape.curve.rbegin()->first};
      gpu.control->least = {shape.curve.begin()->first};
    }
    tuner = std::make_unique<SettingTuner>(options, gpu.host());
  }

  [[nodiscard]] double setting() const {
    return knob_ == Knob::limit ? gpu.control->limit.value : gpu.control->clock();
  }
  [[nodiscard]] Standing standing() const { return tuner->report().standing; }

  /// Returns the step's length, against the usual one at its setting.
  double step() {
    tuner->step();
    const double spread = std::sqrt(std::log1p(shape.scatter * shape.scatter));
    const double size =
        std::lognormal_distribution(-spread * spread / 2, spread + 1e-12)(gpu.random);
    const double drift = 0.05 * std::sin(phase_ + steps_ / wave_) + slope_ * steps_ / 20'000;
    const double usual = shape.seconds * size * (shape.drifts ? 1 + drift : 1);
    const auto [highest_time, highest_watts] = shape.curve.rbegin()->second;
    const auto [time, watts] = shape.curve.lower_bound(setting())->second;
    const double length = usual * time / highest_time;
    gpu.run(watts, Seconds(length));
    seconds_ += length;
    joules_ += length * watts;
    highest_seconds_ += usual;
    highest_joules_ += usual * highest_watts;
    ++steps_;
    return size;
  }
  void train(int steps) {
    for (int index = 0; index < steps; ++index) step();
  }

  /// The truth about all steps so far, against the highest setting.
  [[nodiscard]] double time_percent() const { return 100 * (seconds_ / highest_seconds_ - 1); }
  [[nodiscard]] double energy_percent() const { return 100 * (joules_ / highest_joules_ - 1); }

  SimulatedGpu gpu;
  LoopShape shape;
  std::unique_ptr<SettingTuner> tuner;

 private:
  double uniform(double least, double most) {
    return std::uniform_real_distribution(least, most)(gpu.random);
  }

  Knob knob_;
  double phase_ = uniform(0, 6.3);
  double wave_ = uniform(500, 3000);
  double slope_ = uniform(-0.1, 0.1);
  double steps_ = 0;
  double seconds_ = 0;
  double joules_ = 0;
  double highest_seconds_ = 0;
  double highest_joules_ = 0;
};

}  // namespace joulemark::detail
