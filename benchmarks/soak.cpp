// soak FOLDER DAYS MILLISECONDS: that many days of a GPU and of a CPU on a simulated clock, read at
// that interval, with faults every day. They pass through the real scheduler, the live totals and
// windows, and a recording in FOLDER. Fails if a total is wrong, or if memory grows.

#include <malloc.h>

#include <cstdio>
#include <numbers>

#include "../tests/unit/rig.h"
#include "base/text.h"
#include "format/folder.h"
#include "format/log_writer.h"
#include "meter/window_book.h"

namespace joulemark::detail {
namespace {

constexpr double day = 86'400;
constexpr double mean_watts = 200;
constexpr double swing_watts = 100;
constexpr double pace = 2 * std::numbers::pi / 977;

double true_watts(double time) { return mean_watts + swing_watts * std::cos(pace * time); }
double true_joules(double time) {
  return mean_watts * time + swing_watts * std::sin(pace * time) / pace;
}

/// Something that happens every day, in seconds for which the machine is awake.
struct Daily {
  double from = 0;
  double length = 0;

  [[nodiscard]] bool holds(double time) const {
    const double within = std::fmod(time, day) - from;
    return within >= 0 && within < length;
  }
  /// When it last began; or 0.
  [[nodiscard]] double began(double time) const {
    return std::max(std::floor((time - from) / day) * day + from, 0.0);
  }
};

constexpr Daily failing{10'000, 8};
constexpr Daily lost{20'000, 600};  // The counter comes back at zero.
constexpr Daily spike{30'000, 1};
constexpr Daily frozen{40'000, 30};
constexpr Nanos nightly_sleep = 10min;

double faulty_count(double time, double period) {
  if (failing.holds(time) || lost.holds(time)) return NAN;
  const double update =
      frozen.holds(time) ? frozen.began(time) : std::floor(time / period) * period;
  const double restart = lost.began(time) > 0 ? lost.began(time) + lost.length : 0;
  return true_joules(update) - true_joules(restart) + (spike.holds(time) ? 1e9 : 0);
}

void add_sensors(Rig& rig, bool gpu) {
  constexpr double range = 65'532'610'987;
  if (!gpu) {
    rig.add(rapl_counter(range), [](double time) {
      const double count = 1e6 * faulty_count(time, 0.001);
      return spike.holds(time) ? count : std::fmod(count, range);
    });
    return;
  }
  rig.header.devices = {{.id = "gpu:0"}};
  rig.add(gpu_counter(), [](double time) { return 1e3 * faulty_count(time, 0.1); });
  rig.add(gpu_power(), [](double time) { return lost.holds(time) ? NAN : 1e3 * true_watts(time); });
}

/// Passes samples on in batches, as a recorder does.
class Followers final : public Sink {
 public:
  explicit Followers(std::vector<Sink*> sinks) : sinks_(std::move(sinks)) {}

  void samples(std::span<const Sample> batch) override {
    batch_.insert(batch_.end(), batch.begin(), batch.end());
    if (batch_.size() >= 64) flush();
  }
  void fault(const Fault& fault) override {
    for (Sink* sink : sinks_) sink->fault(fault);
  }
  void end(const Ending& ending) override {
    flush();
    for (Sink* sink : sinks_) sink->end(ending);
  }
  void close() override {
    flush();
    for (Sink* sink : sinks_) sink->close();
  }

 private:
  void flush() {
    for (Sink* sink : sinks_) sink->samples(batch_);
    batch_.clear();
  }

  std::vector<Sink*> sinks_;
  std::vector<Sample> batch_;
};

std::size_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

bool soak(const Path& folder, int days, Nanos interval, bool gpu) {
  Rig rig;
  rig.header.interval = interval;
  add_sensors(rig, gpu);
  LogWriter log(RecordingFolder(folder, "").add_run() / log_name, rig.header);
  WindowBook book(rig.header);
  Followers followers({&log, &book});
  const auto whole = std::make_shared<WindowRecord>();
  whole->devices = {0};
  whole->start = rig.clock.time();
  book.open(whole);

  double readable = true_joules(days * day);
  std::size_t first_heap = 0;
  for (int passed = 0; passed < days; ++passed) {
    for (Nanos time{}; time < 24h; time += 10s) {
      rig.run(10s, followers);
      book.upkeep(rig.clock.time());
      if (time == 20h) rig.clock.suspend(nightly_sleep);
    }
    readable -=
        true_joules(passed * day + lost.from + lost.length) - true_joules(passed * day + lost.from);
    if (passed == 0) first_heap = heap_bytes();
  }
  const std::size_t last_heap = heap_bytes();
  book.close(*whole, rig.clock.time(), false);
  rig.finish(followers);

  const Report stored = analyze(open_folder(folder)).report;
  const double joules = stored.joules.value_or(Joules{}).value;
  const double live = book.result(*whole).joules.value_or(Joules{}).value;
  // Beyond the time for which it was away, the edges of the faults may be lost, but only as a gap.
  const double more_gap =
      stored.devices.at(0).gap.count() - days * (lost.length + seconds(nightly_sleep));
  const double unexplained = std::abs(readable - joules - mean_watts * more_gap);
  std::puts(text("{}: {:.6g} J of {:.6g} ({:+.4f}%); live {:+.4f}%; {:.1f} s of other gaps a day; "
                 "heap {} kB after a day, {} kB after {}",
                 rig.header.devices[0].id, joules, readable, 100 * (joules / readable - 1),
                 100 * (live / readable - 1), more_gap / days, first_heap / 1000, last_heap / 1000,
                 days)
                .c_str());
  return !log.failure() && !stored.complete && more_gap < 60 * days &&
         unexplained < swing_watts * std::abs(more_gap) + 1e-5 * readable &&
         std::abs(live / joules - 1) < 1e-6 && last_heap < first_heap + first_heap / 4;
}

}  // namespace
}  // namespace joulemark::detail

int main(int count, char** words) try {
  namespace detail = joulemark::detail;
  if (count != 4) return 2;
  const int days = std::stoi(words[2]);
  const std::chrono::milliseconds interval(std::stoi(words[3]));
  const bool gpu = detail::soak(detail::Path(words[1]) / "gpu", days, interval, true);
  return detail::soak(detail::Path(words[1]) / "cpu", days, interval, false) && gpu ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
