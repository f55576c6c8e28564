// The whole tuner, with its recorder, its windows and a lease, on a driven clock.

#include "daemon/lease.h"
#include "limit_tuning/limit_tuner.h"
#include "simulated_gpu.h"

namespace joulemark::detail {
namespace {

/// A loop whose steps take 20 ms at 200 W, and are cheapest at 150 W.
struct TunedLoop {
  static constexpr unsigned seeds = 100;

  TunedLoop(unsigned seed, TuningOptions options)
      : gpu(seed), tuner(std::move(options), gpu.host()) {}

  /// A step's seconds and watts.
  static std::pair<double, double> at(Watts limit) {
    const std::map<double, std::pair<double, double>> curve{{200, {0.02, 195}},
                                                            {175, {0.0202, 170}},
                                                            {150, {0.0206, 145}},
                                                            {125, {0.028, 122}},
                                                            {100, {0.044, 99}}};
    return curve.at(limit.value);
  }

  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      tuner.step();
      const auto [length, watts] = at(gpu.control->limit);
      gpu.run(watts, Seconds(length * std::uniform_real_distribution(0.98, 1.02)(gpu.random)));
    }
  }

  /// Calls `epoch` until the search is over, and returns its result.
  TuningResult search(const std::function<void()>& epoch) const {
    while (tuner.report().result.held_steps == 0 && gpu.clock.awake() < 600) epoch();
    return tuner.report().result;
  }

  [[nodiscard]] double limit() const { return gpu.control->limit.value; }

  SimulatedGpu gpu;
  LimitTuner tuner;
};

void expect_true_curve(const TuningResult& result) {
  EXPECT_EQ(result.chosen.value_or(optimize::Measurement{}).limit.value, 150);
  for (const auto& [limit, joules, length] : result.curve.measurements) {
    const auto [true_length, true_watts] = TunedLoop::at(limit);
    EXPECT_NEAR(length.count() / true_length, 1, 0.02);
    EXPECT_NEAR((joules / length).value / true_watts, 1, 0.05);
  }
}

TEST(LimitTuning, ProbesSpanShortEpochsAndLeaveEvaluationsOut) {
  for (unsigned seed = 0; seed < TunedLoop::seeds; ++seed) {
    SCOPED_TRACE(seed);
    TunedLoop loop(seed, {.selector = optimize::MaxSlowdown{1.1}});
    expect_true_curve(loop.search([&] {
      loop.train(24);
      loop.tuner.pause();
      loop.gpu.run(80, 100ms);
    }));
    loop.tuner.finish();
    EXPECT_EQ(loop.limit(), 200);
    EXPECT_TRUE(loop.gpu.warnings.empty());
  }
}

TEST(LimitTuning, AnEvaluationThatIsOnlyToldOfAfterwardsIsLeftOutToo) {
  for (unsigned seed = 0; seed < TunedLoop::seeds; ++seed) {
    SCOPED_TRACE(seed);
    TunedLoop loop(seed, {});
    while (loop.tuner.report().result.curve.measurements.empty()) {
      ASSERT_LT(loop.gpu.clock.awake(), 60);
      loop.train(45);
      loop.gpu.run(80, 300ms);
      loop.tuner.discard();
    }
    EXPECT_NEAR(loop.tuner.report().result.curve.measurements[0].seconds.count(), 0.02, 0.001);
  }
}

TEST(LimitTuning, AStallInTheFirstProbeDoesNotMakeSlowLimitsLookFast) {
  for (unsigned seed = 0; seed < TunedLoop::seeds; ++seed) {
    SCOPED_TRACE(seed);
    TunedLoop loop(seed,
                   {.selector = optimize::MaxSlowdown{1.1}, .pacing = {.measured_steps = 60}});
    loop.train(20 + static_cast<int>(seed % 40));
    loop.gpu.run(80, 1500ms);
    expect_true_curve(loop.search([&] { loop.train(20); }));
  }
}

TEST(LimitTuning, AProbesLimitIsLiftedWhileNoStepsCome) {
  TunedLoop loop(1, {});
  while (loop.limit() == 200 && loop.gpu.clock.awake() < 60) loop.train(10);
  EXPECT_EQ(loop.limit(), 150);
  loop.gpu.run(80, 3s);
  EXPECT_EQ(loop.limit(), 200);
  loop.train(1);
  EXPECT_EQ(loop.limit(), 150);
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
