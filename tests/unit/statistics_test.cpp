#include "compare/statistics.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compare/bench.h"
#include "compare/diff.h"

namespace joulemark::detail {
namespace {

/// Commands of these true energies, each run ten times with 3% of noise.
Bench simulated_bench(const std::vector<double>& truths, std::mt19937& random) {
  std::normal_distribution<double> noise(1, 0.03);
  Bench bench;
  for (const double truth : truths) {
    for (Repetition& run :
         bench.commands.emplace_back(BenchCommand{.runs = std::vector<Repetition>(10)}).runs) {
      const Joules joules{truth * noise(random)};
      run.report = {.seconds = Seconds(1),
                    .joules = joules,
                    .measured_joules = joules,
                    .devices = {{.id = "gpu:0", .method = Method::counter, .joules = joules}}};
    }
  }
  return bench;
}

/// The share of 2,000 benches in which any comparison passes the test.
template <class Test>
double share_of_benches(const std::vector<double>& truths, Test test) {
  std::mt19937 random(1);
  int count = 0;
  for (int i = 0; i < 2000; ++i) {
    const Bench bench = simulated_bench(truths, random);
    count += std::ranges::any_of(comparisons(bench), [&](const Comparison& comparison) {
      return test(comparison.energy.value_or(RelativeChange{}));
    });
  }
  testing::Test::RecordProperty("benches_of_2000", count);
  return count / 2000.0;
}

bool is_detected(const RelativeChange& change) { return change.detectable(); }

/// The share of 2,000 comparisons that a gate at 5% lets pass.
double share_passed(double rise, std::size_t runs) {
  std::mt19937 random(2);
  int passed = 0;
  for (int i = 0; i < 2000; ++i) {
    std::vector<Subject> sides;
    for (const BenchCommand& command : simulated_bench({100, 100 * (1 + rise)}, random).commands) {
      sides.emplace_back();
      for (std::size_t run = 0; run < runs; ++run)
        sides.back().runs.push_back(command.runs[run].report);
    }
    const Diff diff = compare(sides.front(), sides.back(), 0.05);
    passed += diff.exceeds() || diff.inconclusive() ? 0 : 1;
  }
  testing::Test::RecordProperty("passed_of_2000_" + std::to_string(runs), passed);
  return passed / 2000.0;
}

TEST(Statistics, TheGateStopsATrueRise) {
  for (const std::size_t runs : {3, 5, 10}) EXPECT_LE(share_passed(0.15, runs), 0.01) << runs;
}

TEST(Statistics, TheGatePassesEqualCode) {
  for (const std::size_t runs : {5, 10}) EXPECT_GE(share_passed(0, runs), 0.98) << runs;
}

TEST(Statistics, ATenthMoreIsFound) {
  EXPECT_GE(share_of_benches({100, 110},
                             [](const RelativeChange& change) {
                               return change.detectable() && change.value > 0;
                             }),
            0.9);
}

TEST(Statistics, EqualCommandsAreRarelyCalledDifferent) {
  EXPECT_LE(share_of_benches({100, 100}, is_detected), 0.07);
}

TEST(Statistics, MoreCommandsDoNotBringMoreFalseVerdicts) {
  EXPECT_LE(share_of_benches({100, 100, 100, 100}, is_detected), 0.07);
}

TEST(Statistics, TheIntervalHoldsTheTruthAsOftenAsItSays) {
  const auto holds = [](const RelativeChange& change) {
    return change.interval && change.interval->low < 0.1 && change.interval->high > 0.1;
  };
  EXPECT_NEAR(share_of_benches({100, 110}, holds), 0.95, 0.015);
}

TEST(Statistics, StudentsBoundsAreThoseOfTheTables) {
  EXPECT_NEAR(student_bound(0.95, 1), 12.706, 0.002);
  EXPECT_NEAR(student_bound(0.95, 9), 2.262, 0.001);
  EXPECT_NEAR(student_bound(0.99, 4), 4.604, 0.001);
  EXPECT_NEAR(student_bound(0.95, 20'000), 1.960, 0.001);
}

TEST(Statistics, NoiseAloneRarelyRaisesAWarning) {
  std::mt19937 random(2);
  int warned = 0;
  for (int i = 0; i < 500; ++i)
    warned += all_warnings(simulated_bench({100}, random)).empty() ? 0 : 1;
  EXPECT_LE(warned, 25);
}

TEST(Statistics, OutliersAndTrendsAreFound) {
  const std::vector<double> spiked{100, 101, 99, 140, 100, 102};
  EXPECT_EQ(outliers_in(spiked), std::vector<std::size_t>{3});
  EXPECT_FALSE(trend_in(spiked));
  const std::vector<double> rising{100, 102.1, 103.9, 106, 108.1, 109.9};
  EXPECT_NEAR(trend_in(rising).value_or(0), 10, 0.2);
  EXPECT_TRUE(outliers_in(rising).empty());
}

TEST(Statistics, ARunThatLacksADeviceIsLeftOut) {
  std::mt19937 random(3);
  Bench bench = simulated_bench({100}, random);
  bench.commands.front().runs[4].report.devices.front().gap = Seconds(0.5);
  EXPECT_EQ(
      spread_of(compared_metric(bench), bench.commands.front(), bench).value_or(Spread{}).count,
      9U);
  EXPECT_EQ(all_warnings(bench).at(0).code, "runs-left-out");
}

}  // namespace
}  // namespace joulemark::detail
