#include "latency_tuning/latency_tuner.h"

#include "base/quantile.h"
#include "simulated_gpu.h"
#include "simulated_server.h"

namespace joulemark::detail {
namespace {

struct ServedLoad {
  std::vector<Latencies> latencies;
  double joules = 0;
  int lowest_clock = 1410;

  [[nodiscard]] double missed(const LatencyTargets& targets) const {
    const auto misses = [&](Latencies of) {
      return Seconds(of.first_token) > targets.first_token.value_or(1h) ||
             Seconds(of.token) > targets.token.value_or(1h);
    };
    return static_cast<double>(std::ranges::count_if(latencies, misses)) /
           static_cast<double>(latencies.size());
  }

  /// A tenth above this quantile of each latency.
  [[nodiscard]] LatencyTargets targets(double part) const {
    const auto target = [&](double Latencies::* latency) {
      std::vector<double> values;
      for (const Latencies& of : latencies) values.push_back(of.*latency);
      return Seconds(1.1 * quantile(values, part));
    };
    return {target(&Latencies::first_token), target(&Latencies::token)};
  }
};

/// A change of clock takes 100 ms to show.
ServedLoad serve(const StepCosts& costs, std::vector<ServedRequest> requests,
                 std::optional<LatencyTargets> targets, bool streams = true) {
  SimulatedGpu gpu(1);
  std::optional<LatencyTuner> tuner;
  if (targets) tuner.emplace(*targets, gpu.host());
  std::uniform_real_distribution<double> bytes_per_token(3, 5);
  ServedLoad served;
  std::deque<std::pair<Nanos, int>> clocks{{0ns, 1410}};
  SimulatedServer server;
  server.costs = costs;
  server.megahertz = [&] {
    clocks.emplace_back(gpu.clock.time(), gpu.control->clock());
    while (clocks[1].first < gpu.clock.time() - 100ms) clocks.pop_front();
    served.lowest_clock = std::min(served.lowest_clock, clocks.front().second);
    return clocks.front().second;
  };
  server.run = [&](double /*watts*/, double length) { gpu.clock.sleep(nanos(Seconds(length))); };
  server.tell = [&](const ServedRequest& request) {
    if (!tuner) return;
    if (!request.first_token)
      tuner->begin(
          request.key, streams,
          static_cast<double>(request.tokens.input.value_or(0)) * bytes_per_token(gpu.random));
    if (request.first_token && streams) tuner->token(request.key);
    if (request.state == RequestState::done) tuner->end(request.key, request.tokens.output);
  };
  server.serve(requests);
  tuner.reset();
  EXPECT_EQ(gpu.control->locked, std::nullopt);
  EXPECT_EQ(gpu.warnings, std::vector<std::string>());
  served.joules = server.joules;
  for (const ServedRequest& request : requests) {
    const Nanos first = request.first_token.value_or(0ns);
    served.latencies.push_back({seconds(first - request.start),
                                seconds(request.end - first) /
                                    static_cast<double>(request.tokens.output.value_or(0) - 1)});
  }
  return served;
}

struct Gain {
  double saved = 0;  ///< Both are in percent.
  double more_missed = 0;
};

Gain gain_of(const StepCosts& costs, double rate, double part, unsigned seeds) {
  Gain mean;
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    const std::vector<ServedRequest> requests = arrivals(seed, 900, rate);
    const ServedLoad plain = serve(costs, requests, std::nullopt);
    const LatencyTargets targets = plain.targets(part);
    const ServedLoad slowed = serve(costs, requests, targets);
    mean.saved += 100 * (1 - slowed.joules / plain.joules) / seeds;
    mean.more_missed += 100 * (slowed.missed(targets) - plain.missed(targets)) / seeds;
  }
  return mean;
}

TEST(LatencyTuning, SavesEnergyOnMeasuredSteps) {
  const auto all = measured_step_costs();
  if (all.empty()) GTEST_SKIP() << "no real recordings";
  for (const double load : {0.4, 1.2}) {
    for (const double part : {0.9, 0.95, 0.99}) {
      std::vector<double> saved;
      double more_missed = -100;
      for (const auto& [name, costs] : all) {
        // The rate is in step with the model's speed, so that all are about equally busy.
        const Gain outcome = gain_of(costs, load * 0.072 / costs(512, 4e4, 1410).seconds, part, 2);
        saved.push_back(outcome.saved);
        more_missed = std::max(more_missed, outcome.more_missed);
      }
      std::cout << text(
          "load {}, quantile {}: {:.0f} to {:.0f}% saved, at most {:+.2f} points missed\n", load,
          part, std::ranges::min(saved), std::ranges::max(saved), more_missed);
      EXPECT_LE(more_missed, 1);
      EXPECT_GE(std::ranges::min(saved), part == 0.99 ? 12 : 1);
    }
  }
}

TEST(LatencyTuning, SavesEnergyOnMadeUpSteps) {
  const Gain outcome = gain_of(made_up_step, 0.8, 0.99, 2);
  EXPECT_GE(outcome.saved, 12);
  EXPECT_LE(outcome.more_missed, 1);
}

TEST(LatencyTuning, KeepsTargetsWhereTimeGrowsAsFastAsTheClockFalls) {
  const auto bound_by_computing = [](double tokens, double context, int megahertz) {
    const double length = made_up_step(tokens, context, 1410).seconds * 1410 / megahertz;
    return StepCost{length, length * 280 * std::pow(megahertz / 1410.0, 2)};
  };
  EXPECT_LE(gain_of(bound_by_computing, 0.8, 0.99, 2).more_missed, 1.5);
}

TEST(LatencyTuning, TargetsThatCannotBeKeptLeaveTheClockAlone) {
  EXPECT_EQ(serve(made_up_step, arrivals(1, 120, 1), LatencyTargets{.token = 15ms}).lowest_clock,
            1410);
}

TEST(LatencyTuning, AnswersThatComeWholeKeepTheirTime) {
  const LatencyTargets targets{.token = 35ms};
  const ServedLoad served = serve(made_up_step, arrivals(1, 300, 0.5), targets, false);
  EXPECT_LT(served.lowest_clock, 1200);
  EXPECT_LE(served.missed(targets), 0.01);
}

TEST(LatencyTuning, GoesBackAtOnceForARequestAtRiskOrAnUnknownLoad) {
  for (const bool crowd : {false, true}) {
    LatencyPolicy policy({.first_token = 1s, .token = 50ms});
    policy.choose_among({1410, 1300, 1200});
    Nanos time{};
    std::uint64_t key = 0;
    for (; key < 30; ++key) {
      policy.begin(key, true, 100, time);
      for (int token = 0; token < 10; ++token) policy.token(key, time += 20ms);
      policy.rung(time);
      policy.end(key, 10, time);
    }
    policy.begin(key, true, 100, time);
    ASSERT_EQ(policy.rung(time), 2);
    for (int more = 0; more < (crowd ? 8 : 1); ++more)
      policy.begin(++key, true, crowd ? 1 : 5000, time);
    EXPECT_EQ(policy.rung(time), 0);
  }
}

}  // namespace
}  // namespace joulemark::detail
