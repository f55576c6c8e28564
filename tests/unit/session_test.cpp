// A session's recorder and sampler, and waiting for rest, on a driven clock.

#include "bench/settling.h"
#include "simulated_gpu.h"

namespace joulemark::detail {
namespace {

constexpr unsigned session_seeds = 200;

struct GaugedGpu {
  explicit GaugedGpu(unsigned seed) : gpu(seed) {}

  /// Calls `change` that long from now.
  void later(Nanos wait, std::function<void()> change) {
    const auto once = [this, time = gpu.clock.time() + wait, change = std::move(change)] {
      if (gpu.clock.time() < time) return time - gpu.clock.time();
      change();
      return Nanos(24h);
    };
    pending = gpu.clock.repeat(once, 0ns);
  }

  Settling settle_within(Nanos patience, const Rest& rest) {
    session.end(0);
    return settle(gauge, rest, patience, [](Nanos /*waited*/) {});
  }

  SimulatedGpu gpu;
  Session session{{.devices = {gpu.device()}}, {}, {.counts_past_end = true, .clock = &gpu.clock}};
  Gauge gauge{session, gpu.clock, [this](Nanos length) { gpu.clock.sleep(length); }};
  std::unique_ptr<Routine> pending;
};

TEST(Session, ATotalIsRightWhereverTheUpdatesFall) {
  for (unsigned seed = 0; seed < session_seeds; ++seed) {
    GaugedGpu run(seed);
    const Seconds busy(0.01 * seed);
    run.gpu.run(60, 300ms);
    run.gpu.run(300, busy);
    run.gpu.run(60, 300ms);
    run.session.stop();
    const Report report = analyze({run.session.snapshot()}).report;
    // At each of the two edges, an update may be placed 10 ms off.
    EXPECT_NEAR(joules_of(report), 36 + 300 * busy.count(), 2 * 0.01 * 60) << seed;
    EXPECT_TRUE(report.complete) << seed;
  }
}

TEST(Settling, ItEndsWhenThePowerOrTheMemoryIsBackAtRest) {
  for (unsigned seed = 0; seed < session_seeds; ++seed) {
    GaugedGpu run(seed);
    const Rest rest = glance_at_rest(run.gauge);
    EXPECT_NEAR(rest.read.value_or(Watts{}).value, 60, 1) << seed;
    const bool by_memory = seed % 2 == 0;
    run.gpu.memory_bytes = by_memory ? 9e9 : 0;
    run.gpu.run(250, 1s);
    if (by_memory) run.gpu.draw(60);
    const Nanos tail = 1s + seed * 20ms;
    run.later(tail, [&] {
      run.gpu.memory_bytes = 0;
      run.gpu.draw(60);
    });
    const Settling settling = run.settle_within(15s, rest);
    EXPECT_EQ(settling.obstacle, "") << seed;
    EXPECT_NEAR(seconds(settling.time), seconds(tail), 0.35) << seed;
  }
}

TEST(Settling, ItGivesUpOnAGpuThatNeverRests) {
  GaugedGpu run(1);
  const Rest rest = glance_at_rest(run.gauge);
  run.gpu.run(250, 1s);
  const Settling settling = run.settle_within(10min, rest);
  EXPECT_NEAR(seconds(settling.time), 600, 0.11);
  EXPECT_EQ(settling.obstacle, "power was 250.0 W against 60.00 W at rest");
}

TEST(Settling, IdlePowerIsMeasuredOnlyOnceItHoldsSteady) {
  for (unsigned seed = 0; seed < session_seeds; ++seed) {
    GaugedGpu run(seed);
    const auto cooling = run.gpu.clock.repeat(
        [&] {
          run.gpu.draw(std::max(60.0, 200 - 20 * run.gpu.clock.awake()));
          return 50ms;
        },
        0ns);
    const Rest rest = measure_rest(run.gauge, 15s);
    EXPECT_TRUE(rest.steady) << seed;
    EXPECT_NEAR(rest.counted.value_or(Watts{}).value, 60, 1) << seed;
  }
}

}  // namespace
}  // namespace joulemark::detail
