// The poller against drivers whose reads do harm or cost time, on a driven clock.

#include <random>
#include <set>

#include "support.h"

namespace joulemark::detail {
namespace {

struct Driver {
  Nanos window = 100ms;  ///< Of the instant reading.
  bool averages = true;  ///< Otherwise the instant reading is the plain, harmless one.
  double read_loss = 0;  ///< Seconds.
  Nanos counter_cost{};
  Nanos other_cost{};
};

/// A GPU under a random load of pulses, polled as the sampler would.
class PolledGpu {
 public:
  PolledGpu(const Driver& driver, unsigned seed) : driver_(driver) {
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const double cycle = seed % 3 == 0 ? between(0.098, 0.102) : between(0.02, 1.5);
    const double duty = std::min(between(0.15, 1.4), 1.0);
    const double begins = between(-1, 2);
    double phase = between(0, 2);
    double next_change = -lead;
    for (int tick = 0; tick < 40'000; ++tick) {
      const double time = tick * 1e-3 - lead;
      if (seed % 3 == 1 && time > next_change) {
        next_change = time + between(0, cycle);
        phase = between(0, 2);
      }
      const bool busy = time > begins && std::fmod(time + lead + phase, cycle) < duty * cycle;
      joules_.push_back(joules_.back() + (busy ? 0.4 : 0.07));
    }
    clock.sleep(nanos(Seconds(between(0, 0.1))));
  }

  /// Returns what it found of the counter.
  CounterState poll_for(Nanos length, double budget) {
    const auto power = [this](Quantity quantity, Nanos window, bool intrusive) {
      const Channel channel{
          .quantity = quantity, .scale = 1e-3, .period = 100ms, .averaging = window};
      return Sensor{channel,
                    [this, window, intrusive] {
                      const double end = read(driver_.other_cost, intrusive);
                      return Reading::of(std::llround(
                          1e3 * (until(end) - until(end - seconds(window))) / seconds(window)));
                    },
                    false, intrusive};
    };
    const Sensor counter{gpu_counter(),
                         [this] {
                           const double end = read(driver_.counter_cost, true);
                           return Reading::of(std::llround(1e3 * (until(end) - lost(end))));
                         },
                         false, true};
    const Sensor status{{.quantity = Quantity::utilization}, [this] {
                          return Reading::of(read(driver_.other_cost, false) > 0 ? 50 : 0);
                        }};
    Device device{
        .sensors = {counter, power(Quantity::power, driver_.window, driver_.averages), status},
        .cpu_budget = budget};
    if (driver_.averages) device.sensors.push_back(power(Quantity::backup_power, 1s, false));
    Poller poller(device, 0, 20ms, clock);
    for (const Nanos end = clock.time() + length; clock.time() < end;) {
      Batch batch;
      const Nanos cadence = poller.cadence() / 1000 * 983;
      const Nanos next = clock.time() + cadence;
      poller.poll({}, cadence / 2, batch);
      clock.sleep(std::max(next - clock.time(), 0ns));
    }
    return poller.counter_state();
  }

  DrivenClock clock;
  std::vector<double> intrusive_reads;

 private:
  static constexpr double lead = 2;

  /// Returns the time of the last update.
  double read(Nanos cost, bool intrusive) {
    clock.work(cost);
    if (intrusive) intrusive_reads.push_back(clock.awake());
    return std::floor(clock.awake() * 10) / 10;
  }
  [[nodiscard]] double until(double time) const {
    return joules_.at(std::llround((time + lead) * 1e3));
  }
  [[nodiscard]] double lost(double update) const {
    double sum = 0;
    double counted_from = 0;
    for (const double time : intrusive_reads) {
      const double from = std::min(std::max(time, counted_from), update);
      counted_from = std::min(time + driver_.read_loss, update);
      sum += until(counted_from) - until(from);
    }
    return sum;
  }

  Driver driver_;
  std::vector<double> joules_{0};
};

constexpr std::array<Driver, 3> cards{{{100ms, true}, {25ms, true}, {25ms, false}}};
constexpr unsigned loads = 150;

TEST(Sampling, AHarmlessCounterIsKeptUnderAnyLoad) {
  for (const Driver& card : cards) {
    unsigned kept = 0;
    for (unsigned seed = 0; seed < loads; ++seed)
      kept += PolledGpu(card, seed).poll_for(20s, 1) != CounterState::spoiled ? 1 : 0;
    EXPECT_EQ(kept, loads) << card.window.count() << " " << card.averages;
  }
}

TEST(Sampling, ACounterThatReadsLowerIsSoonLeftAlone) {
  for (Driver card : cards) {
    card.read_loss = 0.01;
    unsigned spared = 0;
    for (unsigned seed = 0; seed < loads; ++seed) {
      PolledGpu gpu(card, seed);
      const CounterState state = gpu.poll_for(10s, 1);
      spared += state == CounterState::spoiled && gpu.intrusive_reads.size() < 250 ? 1 : 0;
    }
    EXPECT_EQ(spared, loads) << card.window.count() << " " << card.averages;
  }
}

TEST(Sampling, CostlyCallsStayWithinTheBudget) {
  constexpr double budget = gpus_cpu_budget / 8;
  for (const auto& [counter, other] :
       {std::pair(3000us, 0us), {7000us, 300us}, {3000us, 3000us}, {500us, 500us}}) {
    const auto worked = [&, counter = counter, other = other](Nanos length) {
      PolledGpu gpu({.counter_cost = counter, .other_cost = other}, 1);
      gpu.poll_for(length, budget);
      return gpu.clock.worked();
    };
    EXPECT_LT(seconds(worked(35s) - worked(5s)) / 30, 0.05 / 8)
        << counter.count() << " " << other.count();
  }
}

TEST(Sampling, AnEstimateIsReadAlongWithASensorAndWakesNobody) {
  for (const Nanos phase : {0ms, 30ms, 55ms, 80ms}) {
    DrivenClock clock;
    const Sensor counter{gpu_counter(),
                         [&] { return Reading::of((clock.time() + phase) / 100ms * 20'000); }};
    const Sensor busy{{.quantity = Quantity::busy_time}, [] { return Reading::of(0); }};
    Sampler sampler({Poller({.sensors = {counter}}, 0, 20ms, clock),
                     Poller({.sensors = {busy}}, 1, 20ms, clock)},
                    clock);
    clock.sleep(2s);
    sampler.take();
    clock.sleep(20s);
    std::array<std::set<Nanos>, 2> read_at;
    for (const Sample& sample : sampler.take().samples)
      read_at.at(sample.channel).insert(sample.time);
    EXPECT_TRUE(std::ranges::includes(read_at[0], read_at[1]));
    EXPECT_LT(read_at[0].size(), 20s / 40ms);
    EXPECT_GT(read_at[1].size(), 20s / 250ms);
  }
}

}  // namespace
}  // namespace joulemark::detail
