// The cost of a C++ region, beside that of the two clock readings that any region needs.

#include <benchmark/benchmark.h>

#include <ctime>

#include "joulemark/mark.h"
#include "joulemark/meter.h"

namespace {

constexpr int regions = 2'000'000;

void two_clock_readings(benchmark::State& state) {
  timespec time{};
  for ([[maybe_unused]] auto round : state) {
    clock_gettime(CLOCK_BOOTTIME, &time);
    clock_gettime(CLOCK_BOOTTIME, &time);
  }
}

void region_when_nothing_records(benchmark::State& state) {
  for ([[maybe_unused]] auto round : state) const joulemark::Region region("forward");
}

void region(benchmark::State& state) {
  joulemark::Meter meter;
  meter.start();
  for ([[maybe_unused]] auto round : state) const joulemark::Region region("forward");
}

void region_from_c(benchmark::State& state) {
  joulemark::Meter meter;
  meter.start();
  for ([[maybe_unused]] auto round : state) {
    joulemark_begin("forward");
    joulemark_end("forward");
  }
}

// NOLINTBEGIN(bugprone-throwing-static-initialization)
BENCHMARK(two_clock_readings);
BENCHMARK(region_when_nothing_records);
BENCHMARK(region)->Iterations(regions);
BENCHMARK(region_from_c)->Iterations(regions);
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace

BENCHMARK_MAIN();
