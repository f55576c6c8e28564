#include "base/text.h"
#include "simulation.h"

namespace joulemark::detail {
namespace {

/// 3 ms at 400 W and 7 ms at 100 W. Odd seeds idle before and after, and some vary the lengths.
Simulation interleaved(unsigned seed, bool shuffled, double length = 10) {
  Simulation run(seed);
  const double idle = seed % 2 == 1 ? 1.5 : 0;
  const double jitter = seed % 4 >= 2 ? 0.02 : 0;
  if (idle > 0) run.add("", idle, Simulation::idle_watts);
  for (int i = 0; run.length() < idle + length; ++i) {
    const bool hot = shuffled ? run.random() % 2 == 0 : i % 2 == 0;
    const double stretch = 1 + jitter * std::uniform_real_distribution(0.0, 1.0)(run.random);
    run.add(hot ? "hot" : "cool", (hot ? 0.003 : 0.007) * stretch, hot ? 400 : 100);
  }
  if (idle > 0) run.add("", idle, Simulation::idle_watts);
  return run;
}

Nanos interval_for(unsigned seed) {
  constexpr std::array<Nanos, 5> intervals{19'660us, 7ms, 20ms, 10ms, 5ms};
  return intervals.at(seed % intervals.size());
}

TEST(Fit, RegionsInRandomOrderComeOutWithinFivePercent) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Simulation run = interleaved(seed, true);
    const Report report = run.report(0.1, 2, interval_for(seed));
    ASSERT_EQ(report.regions.size(), 2);
    EXPECT_EQ(report.devices[0].sensor_window, 100ms) << seed;
    for (const RegionReport& region : report.regions) {
      EXPECT_NEAR(value_of(region.joules) / run.truth[region.name], 1, 0.05) << seed;
      EXPECT_LT(value_of(region.error_joules), 0.05 * run.truth[region.name])
          << seed << " " << value_of(region.error_joules) / run.truth[region.name];
      EXPECT_TRUE(region.resolved) << seed;
    }
  }
}

/// The sensor's window, or none for a counter; and whether the order is random.
class Sensors : public testing::TestWithParam<std::tuple<double, bool>> {};

TEST_P(Sensors, TheErrorIsHonestAndWhatIsResolvedIsRight) {
  const auto [window, shuffled] = GetParam();
  int inside = 0;
  int count = 0;
  for (unsigned seed = 100; seed < 140; ++seed) {
    Simulation run = interleaved(seed, shuffled);
    const Report report =
        run.report(window > 0 ? std::optional(window) : std::nullopt, 2, interval_for(seed));
    for (const RegionReport& region : report.regions) {
      const double miss = std::abs(value_of(region.joules) - run.truth[region.name]);
      inside += miss <= 2 * value_of(region.error_joules) ? 1 : 0;
      ++count;
      EXPECT_TRUE(!region.resolved || miss < 0.1 * run.truth[region.name])
          << seed << region.name << value_of(region.joules) / run.truth[region.name];
      EXPECT_TRUE(region.resolved || warns(report, "region-unresolved"));
    }
  }
  EXPECT_GE(inside, 0.9 * count);
  RecordProperty("inside_two_errors", text("{} of {}", inside, count));
}

INSTANTIATE_TEST_SUITE_P(Fit, Sensors,
                         testing::Combine(testing::Values(0.0, 0.025, 0.1, 1.0), testing::Bool()));

TEST(Fit, ALongRunDoesNotMakeInseparableRegionsLookResolved) {
  const Report report = interleaved(0, false, 400).report(0.1, 2);
  for (const RegionReport& region : report.regions) EXPECT_FALSE(region.resolved) << region.name;
  EXPECT_EQ(report.regions.size(), 2);
}

TEST(Fit, BlocksOfALongRunJoinUp) {
  for (const std::optional<double> window : {std::optional(1.0), std::optional<double>()}) {
    Simulation run = interleaved(1, true, 400);
    for (const RegionReport& region : run.report(window, 2).regions) {
      EXPECT_NEAR(value_of(region.joules) / run.truth[region.name], 1, 0.02);
    }
  }
}

TEST(Fit, RareReadingsOfACounterGiveAnHonestError) {
  for (const Nanos interval : {98'300us, 245'750us, 491'500us}) {
    for (unsigned seed = 0; seed < 10; ++seed) {
      Simulation run(seed);
      run.add("", 2, 100);
      run.add("once", 0.3, 400);
      run.add("", 2, 100);
      const RegionReport region = run.report(std::nullopt, 0, interval).regions.at(0);
      EXPECT_NEAR(value_of(region.joules), 120, 3 * value_of(region.error_joules)) << seed;
    }
  }
}

TEST(Fit, OneShortBurstInAQuietRunGetsItsOwnEnergy) {
  Simulation run(5);
  run.add("", 3.03, 100);
  run.add("burst", 0.02, 400);
  run.add("", 3, 100);
  const RegionReport burst = run.report(std::nullopt, 0).regions.at(0);
  EXPECT_NEAR(value_of(burst.joules), 8, 0.4);
  EXPECT_FALSE(burst.resolved);
}

TEST(Fit, RegionsUnrelatedToThePowerGetThePowerOfTheirMoment) {
  for (const double length : {0.01, 0.2}) {
    Simulation run(6);
    for (int half = 0; half < 400; ++half) run.add("", 0.365, half % 2 == 0 ? 100 : 400);
    std::map<std::string, double> truth;
    for (int i = 0; i < 400; ++i) {
      const double start = 0.36 * i + std::uniform_real_distribution(0.0, 0.15)(run.random);
      run.mark(std::to_string(i), start, start + length);
      truth[std::to_string(i)] = run.joules_until(start + length) - run.joules_until(start);
    }
    double error = 0;
    for (const RegionReport& region : run.report(std::nullopt, 0).regions) {
      EXPECT_GT(value_of(region.joules), 0);
      error += std::abs(value_of(region.joules) / truth[region.name] - 1) / 400;
    }
    EXPECT_LT(error, length < 0.1 ? 0.1 : 0.025);
    RecordProperty(text("error_{}", length), text("{}", error));
  }
}

TEST(Fit, ShortRegionsThatNeverRecurGetThePowerOfTheTimeAroundThem) {
  Simulation run(6);
  for (int half = 0; half < 80; ++half) run.add("", 0.365, half % 2 == 0 ? 100 : 400);
  std::vector<double> truth;
  for (double start = 0.5; truth.size() < 400;) {
    run.mark(std::to_string(truth.size()), start, start + 0.01);
    truth.push_back(run.joules_until(start + 0.01) - run.joules_until(start));
    start += std::uniform_real_distribution(0.01, 0.11)(run.random);
  }
  double error = 0;
  for (const RegionReport& region : run.report(std::nullopt, 0).regions)
    error += std::abs(value_of(region.joules) / truth.at(std::stoul(region.name)) - 1) / 400;
  EXPECT_LT(error, 0.08);
}

TEST(Fit, WhateverTheMarksJoulesAddUpAndNoneIsNegative) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Simulation run(seed);
    const auto uniform = [&](double most) {
      return std::uniform_real_distribution(0.0, most)(run.random);
    };
    const double longest = std::pow(10, -uniform(3));
    for (const double length = 0.01 + uniform(6); run.length() < length;) {
      run.add("", 1e-4 + uniform(longest),
              seed % 3 == 0 ? 5 + 600 * std::round(uniform(1)) : 5 + uniform(500));
    }
    for (std::size_t i = 0, count = 1 + run.random() % 200; i < count; ++i) {
      const double start = uniform(run.length());
      const double end =
          i % 17 == 16 ? start
                       : std::min(start + uniform(std::pow(10, 1 - uniform(4))), run.length());
      run.mark(std::to_string(run.random() % (1 + seed * 5)), start, end);
    }
    const Report report =
        run.report(seed % 2 == 0 ? std::nullopt : std::optional(uniform(1) + 0.01), 1);
    double selves = 0;
    std::vector<double> around;
    for (const RegionReport& region : report.regions) {
      selves += value_of(region.self_joules);
      EXPECT_GE(value_of(region.self_joules), 0) << seed;
      EXPECT_GE(value_of(region.error_joules), 0) << seed;
      EXPECT_LE(value_of(region.self_joules), value_of(region.joules) + 1e-9) << seed;
      around.resize(region.depth);
      EXPECT_LE(value_of(region.joules),
                (around.empty() ? joules_of(report) : around.back()) + 1e-6)
          << seed;
      around.push_back(value_of(region.joules));
    }
    EXPECT_GE(value_of(report.unmarked_joules), 0) << seed;
    EXPECT_NEAR(selves + value_of(report.unmarked_joules), joules_of(report), 1e-6) << seed;
  }
}

TEST(Fit, TheUnmarkedRestIsWhatRanOutsideRegions) {
  Simulation run(7);
  run.add("", 2, 100);
  run.add("work", 2, 400);
  run.add("", 1, 100);
  EXPECT_NEAR(value_of(run.report(std::nullopt, 0).unmarked_joules), 300, 3);
}

TEST(Tree, PathsFollowContainmentAndOverlapsSplitTheirOwnEnergy) {
  Simulation run(8);
  run.add("", 10, 100);
  run.mark("train", 1, 9);
  run.mark("a", 2, 5);
  run.mark("b", 4, 7);
  run.mark("c", 4.5, 5);
  run.mark("a", 8, 9);
  std::vector<std::string> rows;
  for (const RegionReport& region : run.report(0.1, 0).regions) {
    rows.push_back(text("{} x{} {:.0f} {:.0f}", region.path, region.count, value_of(region.joules),
                        value_of(region.self_joules)));
  }
  const std::vector<std::string> expected{"train x1 800 200", "train/a x2 400 350",
                                          "train/b x1 300 225", "train/b/c x1 50 25"};
  EXPECT_EQ(rows, expected);
}

TEST(Tree, DepthAndBreadthPastTheLimitsAreMergedAloud) {
  Simulation deep(9);
  deep.add("", 2, 100);
  for (int i = 0; i < 5000; ++i) deep.mark("f", i * 1e-4, 2 - i * 1e-4);
  const Report report = deep.report(0.1, 0);
  EXPECT_EQ(report.regions.size(), 64);
  EXPECT_TRUE(warns(report, "regions-merged"));

  Simulation wide(9);
  for (int i = 0; i < 100'500; ++i) wide.add(std::to_string(i), 1e-5, 100);
  EXPECT_EQ(wide.report(std::nullopt, 0).regions.back().count, 500);
}

}  // namespace
}  // namespace joulemark::detail
