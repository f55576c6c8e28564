// service HOURS: a service on a driven clock, with a thread for each of 100 requests a second and a
// report every minute. It has the real marks, windows, recorder and temporary folder. Fails if a
// total is wrong, or if memory or disk grow.
//
// The linker hands us the C library's clock and its hook for a thread's end, so that one real
// thread can play sixty million.

#include <malloc.h>

#include <cstdio>

#include "../tests/unit/rig.h"
#include "base/text.h"
#include "mark/client.h"
#include "meter/session.h"

namespace {

joulemark::detail::DrivenClock driven;
void (*end_thread)(void*) = nullptr;
pthread_key_t thread_key;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
int __real_clock_gettime(clockid_t clock, timespec* time);
int __real_pthread_key_create(pthread_key_t* key, void (*end)(void*));

int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  if (clock != CLOCK_BOOTTIME) return __real_clock_gettime(clock, time);
  *time = joulemark::detail::as_timespec(driven.time());
  return 0;
}

int __wrap_pthread_key_create(pthread_key_t* key, void (*end)(void*)) {
  const int status = __real_pthread_key_create(key, nullptr);
  end_thread = end;
  thread_key = *key;
  return status;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace joulemark::detail {
namespace {

// The requests of each second come in its first half, and keep the GPU busy for this long.
constexpr int requests = 100;
constexpr Nanos spacing = 5ms;
constexpr int overlap = 4;
constexpr double busy = 0.515;
constexpr double busy_watts = 300;
constexpr double idle_watts = 100;

double true_joules(double time) {
  const double worked = std::floor(time) * busy + std::min(std::fmod(time, 1), busy);
  return idle_watts * time + (busy_watts - idle_watts) * worked;
}

Device gpu() {
  const auto read = [] {
    const double update = std::floor((driven.awake() + 0.03) / 0.0987) * 0.0987 - 0.03;
    return Reading::of(std::llround(1e3 * (1000 + true_joules(std::max(update, 0.0)))));
  };
  return {.info = {.id = "gpu:0"}, .sensors = {{gpu_counter(), read}}};
}

void serve_a_second(Session& session, std::uint32_t& thread) {
  const Nanos second = DrivenClock::start + 1s + thread / requests * 1s;
  std::array<std::shared_ptr<WindowRecord>, overlap> windows;
  for (int request = 0; request < requests + overlap; ++request) {
    const Nanos time = second + request * spacing;
    driven.sleep(time - driven.time());
    auto& window = windows.at(request % overlap);
    if (window) session.windows().close(*window, time, false);
    if (request >= requests) continue;
    window = std::make_shared<WindowRecord>();
    window->name = "request";
    window->devices = {0};
    window->start = time;
    window->marked = true;
    window->thread = ++thread;
    session.windows().open(window);

    mark::act_for(thread);
    const mark::Name name = mark::Name::of("request");
    mark::stamp_at(mark::Kind::begin, name, time.count(), 0);
    mark::stamp_at(mark::Kind::end, name, (time + overlap * spacing).count(), 0);
    end_thread(pthread_getspecific(thread_key));
  }
  driven.sleep(second + 1s - driven.time());
}

/// The worst of a stretch of time, and its mean time for a report.
struct Cost {
  std::size_t heap = 0;
  std::uintmax_t disk = 0;
  Nanos reporting{};
  int reports = 0;

  void add(const Path& folder, Nanos report) {
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
    const auto now = mallinfo2();
    heap = std::max(heap, now.uordblks + now.hblkhd);
    disk = std::max(disk, bytes);
    reporting += report;
    ++reports;
  }
};

bool serve(int hours) {
  const Settings settings;
  const auto storage = std::make_shared<Storage>(settings);
  Session session({.devices = {gpu()}}, settings,
                  {.storage = storage, .has_windows = true, .clock = &driven});
  const OwnMarks marks(session.marks().folder());
  driven.sleep(DrivenClock::start + 1s - driven.time());

  constexpr int parts = 7;
  std::array<Cost, parts> costs;
  std::uint32_t thread = 0;
  double worst = 0;
  bool counted = true;
  for (int minute = 0; minute < 60 * hours; ++minute) {
    for (int second = 0; second < 60; ++second) serve_a_second(session, thread);
    const TalliedRun run = session.recorded_snapshot();
    const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    const Report report = own_report({run});
    costs.at(minute * parts / (60 * hours))
        .add(session.marks().folder(), read_clock(CLOCK_THREAD_CPUTIME_ID) - before);

    const RegionReport& region = report.regions.at(0);
    counted = counted && region.count == thread && report.complete;
    const double marked = busy_watts * busy * 60 * (minute + 1);
    worst = std::max(
        {worst, std::abs(region.joules.value_or(Joules{}).value / marked - 1),
         std::abs(report.joules.value_or(Joules{}).value / true_joules(report.seconds.count()) -
                  1)});
  }
  session.stop();
  for (const Cost& cost : costs) {
    std::puts(text("heap {:.2f} MB, disk {:.1f} MB, {:.1f} ms a report",
                   1e-6 * static_cast<double>(cost.heap), 1e-6 * static_cast<double>(cost.disk),
                   1e3 * seconds(cost.reporting) / cost.reports)
                  .c_str());
  }
  std::puts(text("{} requests, {}; the worst total or region is off by {:.3f}%", thread,
                 counted ? "all counted" : "MISCOUNTED", 100 * worst)
                .c_str());
  const Cost& early = costs[parts / 2];
  return counted && worst < 0.01 && costs.back().heap < early.heap * 3 / 2 &&
         costs.back().disk < 2 * Session::usual_kept_bytes;
}

}  // namespace
}  // namespace joulemark::detail

int main(int count, char** words) try {
  if (count != 2) return 2;
  return joulemark::detail::serve(std::stoi(words[1])) ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
