#pragma once

#include <random>

#include "load/load.h"
#include "support.h"

namespace joulemark::detail {

/// Regions with a known power, seen through a slow, noisy sensor.
class Simulation {
 public:
  static constexpr double idle_watts = 60;

  explicit Simulation(unsigned seed) : random(seed) {}

  /// Appends a stretch of true power, marked unless `name` is empty.
  void add(const std::string& name, double length, double watts) {
    if (!name.empty()) {
      spans_.emplace_back(name, times_.back(), times_.back() + length);
      truth[name] += length * watts;
    }
    times_.push_back(times_.back() + length);
    joules_.push_back(joules_.back() + length * watts);
  }

  /// A region that has no bearing on the power.
  void mark(const std::string& name, double start, double end) {
    spans_.emplace_back(name, start, end);
  }

  [[nodiscard]] double length() const { return times_.back(); }

  [[nodiscard]] double joules_until(double time) const {
    const auto after =
        std::clamp(std::ranges::upper_bound(times_, time), times_.begin() + 1, times_.end() - 1);
    const std::size_t i = after - times_.begin();
    return joules_[i - 1] +
           (joules_[i] - joules_[i - 1]) * (time - times_[i - 1]) / (times_[i] - times_[i - 1]);
  }

  /// With a `window`, power readings that average it, which the analysis is not told. Without one,
  /// an energy counter. Either updates every 100 ms.
  Report report(std::optional<double> window, double noise, Nanos interval = 19'660us) {
    const double phase = std::uniform_real_distribution(0.0, 0.1)(random);
    std::vector<double> errors(static_cast<std::size_t>(length() * 10) + 10);
    for (double& error : errors) error = noise * std::normal_distribution()(random);
    Rig rig;
    rig.header.devices[0] = {.id = "gpu:0"};
    rig.header.interval = interval;
    rig.add(window ? Channel{.quantity = Quantity::power, .scale = 1e-3} : gpu_counter(),
            [&](double t) {
              const double tick = std::floor((t + phase) * 10);
              const double update = tick / 10 - phase;
              if (!window) return 1e3 * (1000 + joules_until(update));
              const double mean = (joules_until(update) - joules_until(update - *window)) / *window;
              return 1e3 * (mean + errors.at(static_cast<std::size_t>(tick)));
            });
    Samples samples;
    rig.run(nanos(Seconds(length())), samples);
    rig.finish(samples);
    return report_on({{std::make_shared<MarkedRun>(rig.header, std::move(samples), spans_)}}, {});
  }

  std::mt19937 random;
  std::map<std::string, double> truth;

 private:
  using Spans = std::vector<std::tuple<std::string, double, double>>;

  struct Samples final : Sink {
    void samples(std::span<const Sample> batch) override {
      auto& into = ending ? after : before;
      into.insert(into.end(), batch.begin(), batch.end());
    }
    void end(const Ending& last) override { ending = last; }

    std::vector<Sample> before;
    std::vector<Sample> after;
    std::optional<Ending> ending;
  };

  struct MarkedRun final : Run {
    MarkedRun(Header header, Samples taken, Spans marked)
        : Run(std::move(header)), events(std::move(taken)), spans(std::move(marked)) {}

    std::vector<Warning> read_events(Sink& sink) const override {
      sink.samples(events.before);
      sink.end(events.ending.value_or(Ending{}));
      sink.samples(events.after);
      sink.close();
      return {};
    }
    void read_marks(const Extent& /*extent*/, Marks& marks) const override {
      for (const auto& [name, start, end] : spans) {
        marks.spans.push_back({header_.begin + nanos(Seconds(start)),
                               header_.begin + nanos(Seconds(end)), marks.name_id({name}),
                               marks.track_id(0, 0, 0)});
      }
    }

    Samples events;
    Spans spans;
  };

  std::vector<double> times_{0};
  std::vector<double> joules_{0};
  Spans spans_;
};

inline double value_of(std::optional<Joules> joules) { return joules.value_or(Joules{NAN}).value; }

}  // namespace joulemark::detail
