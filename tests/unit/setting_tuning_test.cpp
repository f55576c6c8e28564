#include "base/json.h"
#include "daemon/lease.h"
#include "simulated_loop.h"

namespace joulemark::detail {
namespace {

constexpr unsigned loop_seeds = 100;
const optimize::MaxSlowdown within_5{1.05};

double chosen_in(const SimulatedLoop& loop) {
  return loop.standing().chosen.value_or(Point{}).setting;
}

/// Calls `epoch` until a setting is held, and checks the curve.
void expect_true_curve(const SimulatedLoop& loop, const std::function<void()>& epoch) {
  while (loop.standing().held_steps == 0 && loop.gpu.clock.awake() < 600) epoch();
  EXPECT_EQ(chosen_in(loop), 150);
  for (const Point& point : loop.standing().curve) {
    const auto [time, watts] = made_up_limits().at(point.setting);
    EXPECT_NEAR(point.seconds.count() / (0.02 * time), 1, 0.02);
    EXPECT_NEAR((point.joules / point.seconds).value / watts, 1, 0.05);
  }
}

void expect_covered(const SimulatedLoop& loop, double slack = 0) {
  const Json run = tuning_json(loop.tuner->report()).at("run");
  for (const auto& [key, truth] : {std::pair("time_interval_percent", loop.time_percent()),
                                   std::pair("energy_interval_percent", loop.energy_percent())}) {
    EXPECT_LE(run.at(key).at(0).get<double>(), truth + slack) << key;
    EXPECT_GE(run.at(key).at(1).get<double>(), truth - slack) << key;
  }
}

TEST(SettingTuning, ProbesSpanShortEpochsAndLeaveEvaluationsOut) {
  for (unsigned seed = 0; seed < loop_seeds; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedLoop loop(seed, {.selector = optimize::MaxSlowdown{1.1}}, {.scatter = 0.012});
    expect_true_curve(loop, [&] {
      loop.train(24);
      loop.tuner->pause();
      loop.gpu.run(80, 100ms);
    });
    loop.tuner->finish();
    EXPECT_EQ(loop.setting(), 200);
    EXPECT_TRUE(loop.gpu.warnings.empty());
  }
}

TEST(SettingTuning, AnEvaluationThatIsOnlyToldOfAfterwardsIsLeftOutToo) {
  for (unsigned seed = 0; seed < loop_seeds; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedLoop loop(seed, {}, {.scatter = 0.012});
    while (loop.standing().curve.empty()) {
      ASSERT_LT(loop.gpu.clock.awake(), 60);
      loop.train(45);
      loop.gpu.run(80, 300ms);
      loop.tuner->discard();
    }
    EXPECT_NEAR(loop.standing().curve[0].seconds.count(), 0.02, 0.001);
  }
}

TEST(SettingTuning, AStallInTheFirstProbeDoesNotMakeSlowLimitsLookFast) {
  for (unsigned seed = 0; seed < loop_seeds; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedLoop loop(seed,
                       {.selector = optimize::MaxSlowdown{1.1}, .pacing = {.measured_steps = 60}},
                       {.scatter = 0.012});
    loop.train(20 + static_cast<int>(seed % 40));
    loop.gpu.run(80, 1500ms);
    expect_true_curve(loop, [&] { loop.train(20); });
  }
}

TEST(SettingTuning, AProbesLimitIsLiftedWhileNoStepsCome) {
  SimulatedLoop loop(1, {});
  while (loop.setting() == 200 && loop.gpu.clock.awake() < 60) loop.step();
  const double probed = loop.setting();
  loop.gpu.run(80, 3s);
  EXPECT_EQ(loop.setting(), 200);
  loop.step();
  EXPECT_EQ(loop.setting(), probed);
  EXPECT_LT(probed, 200);
}

TEST(SettingTuning, AProbeThatIsFarTooSlowIsCutShort) {
  SimulatedLoop loop(1, {.selector = within_5},
                     {.curve = {{200, {1, 195}}, {175, {1.01, 170}}, {150, {3, 145}}}});
  int slow_steps = 0;
  for (int step = 0; step < 3'000; ++step) {
    loop.step();
    slow_steps += loop.setting() == 150 ? 1 : 0;
  }
  EXPECT_LE(slow_steps, 3 * NoisySearch::first_glance);
  EXPECT_EQ(loop.standing().too_slow, std::vector<double>{150});
  EXPECT_EQ(chosen_in(loop), 175);
  expect_covered(loop, 0.05);
}

// T2
TEST(SettingTuning, ALimitThatIsNinePercentSlowerIsNotHeldHoweverStepsScatter) {
  const TrueCurve curve{{250, {1, 225}},    {225, {1.015, 215}}, {200, {1.04, 194}},
                        {175, {1.09, 170}}, {150, {1.16, 148}},  {125, {1.35, 124}},
                        {100, {1.8, 99}}};
  double saved = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    SimulatedLoop loop(seed, {.selector = within_5}, {curve, 0.03, 0.25, seed % 2 == 0});
    loop.train(20'000);
    EXPECT_GE(loop.standing().chosen.value_or(Point{250}).setting, 200);
    EXPECT_LT(loop.time_percent(), 6);
    saved -= loop.energy_percent() / 20;
  }
  EXPECT_GT(saved, 0.65 * 10.3);  // What 200 W saves.
}

TEST(SettingTuning, AHeldLimitThatSlowlyBecomesTooSlowIsGivenUp) {
  for (const double scatter : {0.0, 0.1, 0.25}) {
    SCOPED_TRACE(scatter);
    SimulatedLoop loop(1, {.selector = within_5}, {.scatter = scatter});
    for (int thousand = 0; thousand < 40; ++thousand) {
      loop.train(1'000);
      if (thousand >= 10 && thousand < 16) loop.shape.curve[150].first += 0.01;
      EXPECT_LT(loop.time_percent(), 6);
    }
    EXPECT_EQ(chosen_in(loop), 175);
    expect_covered(loop, 0.3);
  }
}

TEST(SettingTuning, OtherWorkIsSearchedAnewAndTheReportHasBoth) {
  SimulatedLoop loop(1, {.selector = within_5}, {.scatter = 0.02});
  loop.train(3'000);
  EXPECT_EQ(chosen_in(loop), 150);
  loop.shape = {
      {{200, {1, 150}}, {175, {1, 150}}, {150, {1, 145}}, {125, {1.02, 122}}, {100, {1.3, 99}}},
      0.05,
      0.02};
  loop.train(5'000);
  EXPECT_EQ(chosen_in(loop), 125);
  EXPECT_EQ(loop.standing().searches, 2);
  EXPECT_EQ(loop.standing().spent.steps, 8'000);
  expect_covered(loop);
}

// T3
TEST(SettingTuning, TheBoundHoldsWhereverARunEnds) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SimulatedLoop loop(seed, {.selector = within_5}, {.scatter = 0.01 * seed});
    for (int steps = 100; steps <= 1'500; steps += 10) {
      loop.train(steps == 100 ? 100 : 10);
      ASSERT_LT(loop.time_percent(), 6) << "seed " << seed << ", steps " << steps;
    }
  }
}

TEST(SettingTuning, ASearchThatLostEnergySaysSo) {
  SimulatedLoop loop(1, {.exhaustive = true},
                     {.curve = {{200, {1, 195}}, {175, {1.3, 170}}, {150, {2, 145}}}});
  loop.train(900);
  EXPECT_GT(loop.energy_percent(), 3);
  EXPECT_LT(tuning_json(loop.tuner->report()).at("saved_joules"), 0);
  expect_covered(loop);
}

TEST(SettingTuning, ARunThatIsTooShortSaysHowManyStepsItNeeds) {
  const TrueCurve curve{{250, {1, 245}}, {225, {1.04, 220}}, {200, {1.1, 198}}};
  int in_time = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    SimulatedLoop loop(seed, {.selector = within_5}, {curve, 0.03, 0.35});
    loop.train(600);
    if (loop.standing().chosen) continue;
    const double needed = loop.standing().steps_needed.value_or(0);
    EXPECT_GT(needed, 600);
    while (!loop.standing().chosen && loop.standing().spent.steps < 4 * needed) loop.train(100);
    in_time += loop.standing().chosen ? 1 : 0;
  }
  EXPECT_GE(in_time, 12);
}

TEST(SettingTuning, DeclaredWorkTakesTheScatterAway) {
  for (const bool follows_work : {true, false}) {
    SimulatedLoop loop(1, {.selector = within_5}, {.scatter = follows_work ? 0.35 : 0});
    for (int step = 0; step < 1'200; ++step) {
      const double size = loop.step();
      loop.tuner->add_work(follows_work ? 512 * size
                                        : static_cast<double>(1 + loop.gpu.random() % 512));
    }
    EXPECT_EQ(chosen_in(loop), 150);
    EXPECT_LT(loop.standing().chosen.value_or(Point{}).time_error, 0.005);
  }
}

TEST(SettingTuning, ACachedCurveFromNoisyProbesIsNotTrustedBlindly) {
  const TestFolder folder;
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    folder.write("cache.json", R"({"format": "joulemark-power-limits", "version": 1, "entries": [
        {"gpus": "1 x Simulated", "workload": "w", "measurements": [
          {"power_limit": 200, "energy": 4.1, "time": 0.0211},
          {"power_limit": 175, "energy": 3.6, "time": 0.0213},
          {"power_limit": 150, "energy": 3.15, "time": 0.0218}]}]})");
    SimulatedLoop loop(
        seed, {.selector = within_5, .cache = folder.path() / "cache.json", .workload = "w"},
        {{{200, {1, 195}}, {175, {1.03, 170}}, {150, {1.09, 145}}}, 0.02, 0.25});
    loop.train(10'000);
    EXPECT_LT(loop.time_percent(), 6);
    EXPECT_NE(chosen_in(loop), 150);
  }
}

TEST(SettingTuning, ShortRunsStartAtTheCachedBestAndLeaveTheCacheAsItIs) {
  const TestFolder folder;
  const TuningOptions options{.selector = within_5, .cache = folder.path() / "cache.json"};
  std::optional<std::string> stored;
  for (const int steps : {2'000, 500, 500}) {
    SimulatedLoop loop(1, options);
    loop.step();
    EXPECT_EQ(loop.setting(), stored ? 150 : 200);
    loop.train(steps);
    loop.tuner->finish();
    EXPECT_LT(loop.energy_percent(), -15);
    if (!stored) stored = read_file(options.cache);
    EXPECT_EQ(read_file(options.cache), stored);
  }
}

TEST(SettingTuning, AHeldLimitThatSuddenlyBecomesSlowIsGivenUpAtOnce) {
  for (int before = 2'500; before < 3'500; before += 97) {
    SCOPED_TRACE(before);
    SimulatedLoop loop(1, {.selector = within_5}, {.scatter = 0.02});
    loop.train(before);
    loop.shape.curve[150].first = 2.2;
    loop.train(1'000);
    EXPECT_LT(loop.time_percent(), 6);
    expect_covered(loop, 0.6);
  }
}

TEST(SettingTuning, UnderABoundEvaluationsRunAtTheHighestLimitHoweverShortTheEpochs) {
  SimulatedLoop loop(1, {.selector = within_5});
  for (int epoch = 0; epoch < 300; ++epoch) {
    loop.train(10);
    loop.tuner->pause();
    loop.gpu.run(180, 100ms);
    ASSERT_EQ(loop.setting(), 200);
    loop.gpu.run(180, 2s);
  }
  EXPECT_EQ(chosen_in(loop), 150);
}

TEST(SettingTuning, CheckpointsThatNobodyAnnouncesAreNoSaving) {
  for (const Seconds stall : {0.8s, 2.5s}) {
    SimulatedLoop loop(1, {.selector = within_5}, {.scatter = 0.02});
    for (int round = 0; round < 30; ++round) {
      loop.train(200);
      loop.gpu.run(60, stall);
    }
    const double saved = 6'000 * 0.02 * 195 * -loop.energy_percent() / 100;
    EXPECT_NEAR(tuning_json(loop.tuner->report()).at("saved_joules").get<double>() / saved, 1,
                0.07);
    EXPECT_EQ(chosen_in(loop), 150);
  }
}

TEST(SettingTuning, TheClockIsTunedCachedAndUnlocked) {
  const TestFolder folder;
  const TuningOptions options{
      .knob = Knob::clock, .selector = within_5, .cache = folder.path() / "cache.json"};
  for (const int steps : {3'000, 200}) {
    SimulatedLoop loop(1, options, {made_up_clocks(), 0.02, 0.02});
    loop.train(steps);
    EXPECT_EQ(chosen_in(loop), 1230);
    EXPECT_EQ(loop.standing().recalled, steps == 200);
    expect_covered(loop);
    loop.tuner->finish();
    EXPECT_FALSE(loop.gpu.control->locked);
  }
}

// T5
TEST(SettingTuning, NoClockIsAboveTheOneThatTheGpuReached) {
  SimulatedLoop loop(1, {.knob = Knob::clock, .selector = optimize::Time{}}, {made_up_clocks()});
  loop.gpu.control->reached = 1290;
  std::set<double> clocks;
  for (int step = 0; step < 2'000; ++step) {
    loop.step();
    clocks.insert(loop.setting());
    if (loop.gpu.control->locked) loop.gpu.control->reached = 1410;
  }
  EXPECT_GT(clocks.size(), 1);
  EXPECT_EQ(*clocks.rbegin(), 1290);
}

TEST(Lease, ItWaitsOnlyBrieflyForTheOneBefore) {
  for (const Nanos kept : {300ms, 800ms}) {
    SimulatedGpu gpu(1);
    std::optional<Lease> first(std::in_place, gpu.control, gpu.journals.path(), gpu.clock);
    first->set_limit({150});
    const auto leaving = gpu.clock.repeat(
        [&, until = gpu.clock.time() + kept] {
          if (gpu.clock.time() >= until) first.reset();
          return 10ms;
        },
        0ns);
    const auto take = [&] {
      return Lease(gpu.control, gpu.journals.path(), gpu.clock).found_limit();
    };
    if (kept < 500ms) {
      EXPECT_EQ(take().value, 200);
    } else {
      EXPECT_THROW(take(), Error);
    }
  }
}

}  // namespace
}  // namespace joulemark::detail
