// Calls that overlap in any way, against sums by brute force.

#include <random>

#include "base/text.h"
#include "meter/window_book.h"
#include "regions/attribution.h"
#include "rig.h"
#include "support.h"

namespace joulemark::detail {
namespace {

constexpr Nanos instant = 10ms;
constexpr int instants = 600;

struct TestCall {
  int start = 0;  ///< In instants.
  int end = 0;
  std::uint32_t name = 0;
};

/// 100 W, and 300 W in every other second.
double watts_in(int at) { return at / 100 % 2 == 0 ? 100 : 300; }

void add_square_wave(Rig& rig) {
  rig.add(rapl_counter(0), [](double time) {
    return 1e6 *
           (100 * time + 200 * (std::floor(time / 2) + std::max(std::fmod(time, 2) - 1, 0.0)));
  });
}

std::vector<TestCall> random_calls(std::mt19937& random, std::uint32_t names) {
  std::vector<TestCall> calls(1 + random() % 300);
  const auto longest = 1 + random() % 250;
  for (TestCall& call : calls) {
    call.start = 50 + static_cast<int>(random() % 250);
    call.end = call.start + 1 + static_cast<int>(random() % longest);
    call.name = static_cast<std::uint32_t>(random() % names);
  }
  return calls;
}

/// The energy while any of the `own` calls was open, and their equal shares among all calls.
template <class Own>
std::pair<double, double> true_joules_of(const std::vector<TestCall>& calls, Own own) {
  std::pair<double, double> sums;
  for (int at = 0; at < instants; ++at) {
    double all = 0;
    double mine = 0;
    for (const TestCall& call : calls) {
      if (call.start > at || call.end <= at) continue;
      ++all;
      mine += own(call) ? 1 : 0;
    }
    if (mine == 0) continue;
    sums.first += watts_in(at) * seconds(instant);
    sums.second += watts_in(at) * seconds(instant) * mine / all;
  }
  return sums;
}

/// Every other one has a thread of its own, and the rest are tasks of one thread.
std::shared_ptr<WindowRecord> request_at(Nanos start, std::uint32_t number) {
  auto window = std::make_shared<WindowRecord>();
  window->name = "request";
  window->devices = {0};
  window->start = start;
  window->marked = true;
  window->fitted = false;
  window->thread = number % 2 == 0 ? number + 1 : 0;
  window->task = number % 2 == 0 ? 0 : number;
  return window;
}

TEST(Concurrency, WindowsOfOneNameShareEachInstant) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const std::vector<TestCall> calls = random_calls(random, 1);
    Rig rig;
    add_square_wave(rig);
    WindowBook book(rig.header);
    std::vector<std::shared_ptr<WindowRecord>> windows(calls.size());
    for (int at = 0; at < instants; ++at) {
      for (std::uint32_t i = 0; i < calls.size(); ++i) {
        if (calls[i].end == at) book.close(*windows[i], rig.clock.time(), false);
        // Some are read while others are still open.
        if (calls[i].end + 5 == at && i % 3 == 0) book.result(*windows[i]);
        if (calls[i].start != at) continue;
        windows[i] = request_at(rig.clock.time(), i);
        book.open(windows[i]);
      }
      rig.run(instant, book);
      if (at % 70 == 0) book.upkeep(rig.clock.time());
    }
    double sum = 0;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const auto [whole, share] =
          true_joules_of(calls, [&](const TestCall& call) { return &call == &calls[i]; });
      const WindowResult result = book.result(*windows[i]);
      EXPECT_NEAR(result.whole_joules.value_or(Joules{}).value / whole, 1, 1e-3) << seed;
      EXPECT_NEAR(result.joules.value_or(Joules{}).value / share, 1, 1e-3) << seed;
      sum += result.joules.value_or(Joules{}).value;
    }
    EXPECT_NEAR(sum / true_joules_of(calls, [](const TestCall&) { return true; }).first, 1, 1e-4)
        << seed;
  }
}

TEST(Concurrency, RegionsInACrowdGetTheirOwnInstants) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const std::vector<TestCall> calls = random_calls(random, 30);
    Marks marks;
    for (const TestCall& call : calls) {
      marks.spans.push_back({DrivenClock::start + call.start * instant,
                             DrivenClock::start + call.end * instant,
                             marks.name_id({std::to_string(call.name)}),
                             marks.track_id(0, 0, marks.spans.size() + 2)});
    }
    const auto script = [](Sink& sink) {
      Rig rig;
      add_square_wave(rig);
      rig.run(instants * instant, sink);
      rig.finish(sink);
    };
    Rig rig;
    add_square_wave(rig);
    Analysis analysis = analyze(Recording{{std::make_shared<ScriptedRun>(rig.header, script)}});
    RegionSums sums;
    sum_regions(analysis, {0}, marks, {}, nullptr, sums);
    std::move(sums).describe(analysis);
    for (const RegionReport& region : analysis.report.regions) {
      const auto [whole, share] = true_joules_of(
          calls, [&](const TestCall& call) { return std::to_string(call.name) == region.name; });
      EXPECT_NEAR(region.joules.value_or(Joules{}).value, whole, 0.02 * whole + 0.5) << seed;
      EXPECT_NEAR(region.self_joules.value_or(Joules{}).value, share, 0.03 * share + 0.2) << seed;
    }
  }
}

}  // namespace
}  // namespace joulemark::detail
