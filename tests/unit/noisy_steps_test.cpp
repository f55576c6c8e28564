// What the tuner promises under MaxSlowdown(1.05), for steps that scatter and drift. Each case
// prints its row of the table in docs/power-limit.md.

#include "base/json.h"
#include "base/text.h"
#include "simulated_loop.h"

namespace joulemark::detail {
namespace {

/// Each row of a file is a point of the curve that its other cells name.
std::vector<TrueCurve> real_curves(Knob knob) {
  const Path data = environment("JOULEMARK_TEST_DATA").value_or("../shared/data");
  const std::vector<std::string> files =
      knob == Knob::limit ? split("power-limit/v100.csv power-limit/a40.csv", ' ')
                          : split("clocks/inference-steps.csv", ' ');
  std::map<std::string, TrueCurve> curves;
  for (const std::string& file : files) {
    for (const std::string& line : split(read_file(data / file, 1U << 20U).value_or(""), '\n')) {
      std::vector<std::string> cells = split(line, ',');
      if (cells.size() < 4 || !parse_number(cells.back())) continue;
      const auto from_end = [&](int place) { return std::stod(cells[cells.size() - place]); };
      const double setting = from_end(3);
      const double time = from_end(2);
      const double watts = knob == Knob::limit ? from_end(1) : from_end(1) / time;
      cells.resize(cells.size() - 3);
      curves[file + join(cells, ",")][setting] = {time, watts};
    }
  }
  std::vector<TrueCurve> all;
  for (const auto& [name, curve] : curves) all.push_back(curve);
  return all;
}

double best_saving_percent(const TrueCurve& curve) {
  const auto [highest_time, highest_watts] = curve.rbegin()->second;
  double best = 0;
  for (const auto& [setting, point] : curve) {
    if (point.first <= 1.05 * highest_time)
      best = std::max(best, 1 - point.first * point.second / (highest_time * highest_watts));
  }
  return 100 * best;
}

/// Of many runs.
struct RunScores {
  void add(const SimulatedLoop& loop) {
    const Json run = tuning_json(loop.tuner->report()).at("run");
    const auto covers = [&](const char* key, double truth) {
      return run.at(key).at(0).get<double>() <= truth + 1e-6 &&
             truth - 1e-6 <= run.at(key).at(1).get<double>();
    };
    ++runs;
    too_slow += loop.time_percent() > 6 ? 1 : 0;
    worst = std::max(worst, loop.time_percent());
    saved -= loop.energy_percent();
    best += best_saving_percent(loop.shape.curve);
    times_covered += covers("time_interval_percent", loop.time_percent()) ? 1 : 0;
    energies_covered += covers("energy_interval_percent", loop.energy_percent()) ? 1 : 0;
  }

  void check(const std::string& name) const {
    std::puts(
        text("{}: {:.1f}% over 6% slower, worst {:.1f}%; {:.0f}% of the best saving; time and "
             "energy covered in {:.0f}% and {:.0f}%",
             name, 100 * too_slow / runs, worst, 100 * saved / best, 100 * times_covered / runs,
             100 * energies_covered / runs)
            .c_str());
    EXPECT_LE(too_slow / runs, 0.02);
    EXPECT_GE(times_covered / runs, 0.9);
    EXPECT_GE(energies_covered / runs, 0.9);
  }

  double runs = 0;
  double too_slow = 0;
  double worst = 0;
  double saved = 0;
  double best = 0;
  double times_covered = 0;
  double energies_covered = 0;
};

class NoisySteps : public testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  static void expect_promises(Knob knob, const std::vector<TrueCurve>& curves, std::size_t seeds) {
    const auto [scatter, drifts] = GetParam();
    RunScores brief;
    RunScores whole;
    for (unsigned seed = 0; seed < seeds; ++seed) {
      SimulatedLoop loop(
          seed, {.knob = knob, .selector = optimize::MaxSlowdown{1.05}},
          {curves[seed % curves.size()], 0.02 + 0.01 * (seed % 5), scatter / 100.0, drifts});
      loop.train(1'000);
      brief.add(loop);
      loop.train(19'000);
      whole.add(loop);
      ASSERT_EQ(loop.gpu.warnings, std::vector<std::string>());
    }
    brief.check(" 1,000 steps");
    whole.check("20,000 steps");
    if (scatter <= 25) {
      EXPECT_GE(whole.saved / whole.best, scatter == 0 ? 0.85 : 0.65);
    }
  }
};

TEST_P(NoisySteps, OnMeasuredLimits) {
  const std::vector<TrueCurve> curves = real_curves(Knob::limit);
  if (curves.empty()) GTEST_SKIP() << "no real recordings";
  expect_promises(Knob::limit, curves, 2 * curves.size());
}

TEST_P(NoisySteps, OnMeasuredClocks) {
  const std::vector<TrueCurve> curves = real_curves(Knob::clock);
  if (curves.empty()) GTEST_SKIP() << "no real recordings";
  expect_promises(Knob::clock, curves, 200);
}

// PowerLimitSearch, which takes each probe as exact, ends 0.35% above the least cost.
TEST(SteadySteps, OnMeasuredLimitsTheCheapestIsFound) {
  const std::vector<TrueCurve> curves = real_curves(Knob::limit);
  if (curves.empty()) GTEST_SKIP() << "no real recordings";
  double excess = 0;
  for (unsigned index = 0; index < curves.size(); ++index) {
    const TrueCurve& curve = curves[index];
    const auto cost = [&](const auto& entry) {
      return entry.second.first * (entry.second.second + curve.rbegin()->first);
    };
    SimulatedLoop loop(index, {}, {curve});
    loop.train(1'000);
    const double chosen = loop.standing().chosen.value_or(Point{curve.rbegin()->first}).setting;
    excess +=
        cost(*curve.lower_bound(chosen)) / cost(*std::ranges::min_element(curve, {}, cost)) - 1;
  }
  excess *= 100 / static_cast<double>(curves.size());
  std::puts(text("After 1,000 steps, the mean excess is {:.2f}%", excess).c_str());
  EXPECT_LE(excess, 0.35);
}

INSTANTIATE_TEST_SUITE_P(ScatterAndDrift, NoisySteps,
                         testing::Combine(testing::Values(0, 10, 25, 35), testing::Bool()));

}  // namespace
}  // namespace joulemark::detail
