#include <random>

#include "support.h"

namespace joulemark::detail {
namespace {

constexpr double amd_range = 65'532'610'987;

TEST(Counter, RepeatedWrapsAreAllCountedWhateverTheInterval) {
  for (const Nanos interval : {Nanos(20ms), Nanos(1h)}) {
    Rig rig;
    rig.header.interval = interval;
    rig.add(rapl_counter(amd_range), [](double t) { return std::fmod(400e6 * t, amd_range); });
    const Report report = rig.report(600s);
    EXPECT_NEAR(joules_of(report), 240'000, 0.01);
    EXPECT_TRUE(report.complete);
  }
}

TEST(Counter, ASilenceThatCouldHideAWrapIsAGap) {
  Rig rig;
  rig.add(rapl_counter(amd_range), [](double t) { return std::fmod(400e6 * t, amd_range); });
  const Report report = rig.report([&](Sink& sink) {
    rig.run(1s, sink);
    rig.clock.sleep(200s);  // The recorder was stopped.
    rig.run(1s, sink);
  });
  EXPECT_NEAR(joules_of(report), 800, 0.01);
  EXPECT_NEAR(report.devices[0].gap.count(), 200, 0.01);
}

TEST(Counter, ABurstCountsInFullAtAnyPhase) {
  for (int phase = 0; phase < 14; ++phase) {
    Rig rig;
    rig.header.interval = 15s;
    rig.add(rapl_counter(amd_range),
            [&](double t) { return 1e6 * (10 * t + 90 * std::clamp(t - phase - 0.3, 0.0, 1.0)); });
    EXPECT_NEAR(joules_of(rig.report(15s)), 240, 0.01);
  }
}

TEST(Counter, MillijoulesBecomeJoules) {
  Rig rig;
  rig.add(gpu_counter(), [](double t) { return t < 1 ? 5'000 : 957'494; });
  EXPECT_NEAR(joules_of(rig.report(2s)), 952.494, 1e-9);
}

TEST(Counter, AResetIsNotAWrap) {
  Rig rig;
  rig.add(rapl_counter(amd_range), [](double t) { return 20e6 * t + (t < 5.01 ? 30e9 : -100e6); });
  const Report report = rig.report(10s);
  EXPECT_NEAR(joules_of(report), 200 - 0.4, 0.01);
  EXPECT_TRUE(warns(report, "counter-reset"));
  EXPECT_FALSE(report.complete);
}

TEST(Counter, ImpossibleJumpsAreRejectedAndCounted) {
  Rig rig;
  rig.add(rapl_counter(0), [](double t) { return 50e6 * t + 1e15 * std::floor(t / 3.01); });
  const Report report = rig.report(10s);
  EXPECT_NEAR(joules_of(report), 500 - 3, 0.01);
  EXPECT_EQ(report.devices[0].rejected_readings, 3);
}

TEST(Counter, AnExcursionOfAnyShapeAddsNothing) {
  constexpr double range = 262e9;
  struct Offset {
    double from;
    double until;
    double joules;
  };
  const std::vector<std::vector<Offset>> shapes{{{0.8, 1, 700}},
                                                {{0.8, 1, -700}},
                                                {{0.8, 1, 50}, {0.9, 1, 50}},
                                                {{0.8, 1, 50}, {0.8, 1.1, 50}},
                                                {{0.8, 1, 100}, {1, 1.2, -100}},
                                                {{1.3, 1.7, 100}},
                                                {{1.3, 1.7, -100}},
                                                {{-1, 0.15, -100}},
                                                {{2.9, 9, 100}}};
  for (const double first : {1e10, 1e6, range - 300e6}) {
    for (const auto& shape : shapes) {
      Rig rig;
      rig.add(rapl_counter(range), [&](double t) {
        double joules = 20 * t + 180 * std::clamp(t - 1.5, 0.0, 0.5);
        for (const Offset& offset : shape)
          joules += t > offset.from && t <= offset.until ? offset.joules : 0;
        return std::fmod(range + first + 1e6 * joules, range);
      });
      EXPECT_NEAR(joules_of(rig.report(3s)), 150, 1) << first << " " << &shape - shapes.data();
    }
  }
}

TEST(Counter, AFrozenOneFallsBackToPower) {
  Rig rig;
  rig.add(gpu_counter(), [](double /*t*/) { return 123'456; });
  rig.add(gpu_power(), [](double /*t*/) { return 200e3; });
  const Report report = rig.report(5s);
  EXPECT_NEAR(joules_of(report), 1000, 0.01);
  EXPECT_EQ(report.devices[0].method, Method::power);
  EXPECT_TRUE(warns(report, "counter-fallback"));
}

TEST(Counter, AStallOfAnyLengthCountsOnceWhetherOrNotItCatchesUp) {
  for (const double stall : {0.3, 0.7, 3.0, 12.9, 13.2, 13.7, 14.5, 40.0}) {
    for (const bool catches_up : {false, true}) {
      Rig rig;
      rig.add(gpu_counter(), [&](double t) {
        const double update = std::floor(t * 10 + 1e-6) / 10;
        return 200e3 * (update >= 5 + stall && catches_up
                            ? update
                            : update - std::clamp(update - 5, 0.0, stall));
      });
      rig.add(gpu_power(), [](double /*t*/) { return 200e3; });
      EXPECT_NEAR(joules_of(rig.report(60s)), 12'000, 25) << stall << " s, " << catches_up;
    }
  }
}

TEST(Counter, AFreezeWithoutPowerReadingsIsAGap) {
  for (const double thaw : {4.0, 99.0}) {
    Rig rig;
    rig.add(rapl_counter(0),
            [&](double t) { return 100e6 * (t - std::clamp(t - 3, 0.0, thaw - 3)); });
    const Report report = rig.report(4500ms);
    EXPECT_NEAR(report.devices[0].mean_watts.value_or(Watts{}).value, 100, 0.01);
    EXPECT_NEAR(report.devices[0].gap.count(), std::min(thaw, 4.5) - 3, 0.05);
  }
}

TEST(Power, ReadingsTooFarApartForTheRunAreFlagged) {
  Rig rig;
  rig.header.interval = 5s;
  rig.add(gpu_power(), [](double /*t*/) { return 50e3; });
  EXPECT_TRUE(warns(rig.report(3500ms), "short-run"));
}

TEST(Counter, ReadingsThatCannotBeNewAreSkippedOnlyIfItIsPunctual) {
  for (const double period : {0.1, 0.05}) {
    Rig rig;
    int reads = 0;
    rig.add(gpu_counter(), [&](double t) {
      ++reads;
      return 300e3 * period * std::floor((t + 0.013) / period);
    });
    EXPECT_NEAR(joules_of(rig.report(20s)), 6000, 15);
    EXPECT_EQ(reads < 700, period == 0.1) << reads;
  }
}

TEST(Counter, SlowUpdatesOfAnyPhaseAndPeriodGiveTheRunsOwnEnergy) {
  std::mt19937 random(1);
  for (const double period : {0.02, 0.05, 0.1, 0.15}) {
    for (int trial = 0; trial < 20; ++trial) {
      const double phase = std::uniform_real_distribution(0.0, period)(random);
      Rig rig;
      rig.header.interval = 2ms;
      rig.add(gpu_counter(),
              [&](double t) { return 300e3 * period * std::floor((t + phase) / period); });
      EXPECT_NEAR(joules_of(rig.report(1s)), 300, 1.5) << period << " s, at " << phase;
    }
  }
}

TEST(Power, ASteadyReadingIsIntegrated) {
  Rig rig;
  rig.add(gpu_power(), [](double /*t*/) { return 150e3; });
  const Report report = rig.report(10s);
  EXPECT_NEAR(joules_of(report), 1500, 1e-6);
  EXPECT_EQ(report.devices[0].method, Method::power);
}

TEST(Power, FailedAndImpossibleReadingsAreGaps) {
  Rig rig;
  rig.add(gpu_power(), [](double t) {
    if (t > 1.01 && t < 1.99) return double{NAN};
    return t > 3.01 && t < 3.99 ? 4e9 : 100e3;
  });
  const Report report = rig.report(5s);
  EXPECT_NEAR(joules_of(report), 300, 1e-6);
  EXPECT_NEAR(report.devices[0].gap.count(), 2, 1e-6);
  EXPECT_EQ(report.devices[0].mean_watts.value_or(Watts{}).value, 100);
}

TEST(Suspend, TimeAsleepIsAGapForEveryMethod) {
  for (const Method method : {Method::counter, Method::power, Method::estimate}) {
    Rig rig;
    if (method == Method::counter) rig.add(rapl_counter(0), [](double t) { return 20e6 * t; });
    if (method == Method::power) rig.add(gpu_power(), [](double /*t*/) { return 20e3; });
    if (method == Method::estimate) {
      rig.header.devices[0].model = PowerModel{Watts{10}, Watts{30}};
      rig.add({.quantity = Quantity::busy_time, .scale = 1e-6}, [](double t) { return 0.5e6 * t; });
    }
    const Report report = rig.report([&](Sink& sink) {
      rig.run(10s, sink);
      rig.clock.suspend(1h);
      rig.run(10s, sink);
    });
    EXPECT_NEAR(joules_of(report), 400, 1e-3) << name_of(method);
    EXPECT_NEAR(report.devices[0].gap.count(), 3600, 1e-3);
    EXPECT_FALSE(report.complete);
  }
}

std::shared_ptr<const Run> steady_run(const std::string& host, Nanos begin, Nanos wall_begin) {
  Header header = Rig().header;
  header.host = header.boot = host;
  header.begin = begin;
  header.wall_begin = wall_begin;
  header.channels = {gpu_power()};
  return std::make_shared<ScriptedRun>(header, [begin](Sink& sink) {
    for (int second = 0; second <= 10; ++second) {
      sink.samples(std::vector<Sample>{{begin + second * 1s, 0, Outcome::ok, 100'000}});
    }
    sink.end({begin + 10s});
    sink.close();
  });
}

TEST(Runs, OverlapOnOneDeviceCountsOnceEvenIfTheWallClockSteps) {
  const Report report =
      analyze(Recording{{steady_run("a", 100s, 9000s), steady_run("a", 104s, 5404s),
                         steady_run("a", 200s, 5500s)}})
          .report;
  EXPECT_NEAR(joules_of(report), 2400, 1e-6);
  EXPECT_NEAR(report.seconds.count(), 24, 1e-6);
}

TEST(Runs, OtherHostsAddUp) {
  const Report report =
      analyze(Recording{{steady_run("a", 100s, 9000s), steady_run("b", 7s, 9000s)}}).report;
  EXPECT_NEAR(joules_of(report), 2000, 1e-6);
  EXPECT_EQ(report.devices[1].id, "b/cpu:0");
}

}  // namespace
}  // namespace joulemark::detail
