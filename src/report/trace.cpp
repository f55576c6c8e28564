#include "report/trace.h"

#include <array>

#include "analysis/power_steps.h"
#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// The format's times are in microseconds.
std::string micros(Nanos time) {
  return text("{}.{:03}", time.count() / 1000, time.count() % 1000);
}

class TraceWriter {
 public:
  TraceWriter(const Report& report, const std::function<void(std::string_view)>& write)
      : report_(report), write_(write) {}

  void write_all() {
    write_(R"({"displayTimeUnit":"ms","traceEvents":[)"
           "\n");
    write_(naming("process_name", 1, 0, "devices"));
    write_counters();
    int process = 1;
    if (report_.source && !report_.regions.empty()) {
      for (const auto& runs : by_clock(*report_.source)) write_regions(runs, ++process);
    }
    write_("\n]}\n");
  }

 private:
  struct Counter {
    std::string device;  ///< As JSON.
    std::string_view quantity;
    std::optional<double> value;
  };
  struct DeviceTracks {
    std::array<Counter, 4> counters;  ///< Power, memory, utilization, and whether it is in a gap.
    Nanos until{};
  };

  static std::string naming(std::string_view what, int process, std::size_t thread,
                            const std::string& name) {
    return text(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})", what, process,
                thread, dump(name));
  }

  void add(const std::string& event) { write_(",\n" + event); }

  void set(Counter& counter, Nanos time, std::optional<double> value, bool even_if_same = false) {
    if (!value || (std::exchange(counter.value, value) == value && !even_if_same)) return;
    add(text(R"({{"ph":"C","pid":1,"ts":{},"name":{},"args":{{"{}":{:.6g}}}}})", micros(time),
             counter.device, counter.quantity, *value));
  }

  /// A counter track cannot be empty for a while, so each device with gaps has a track for them.
  void write_counters() {
    std::vector<DeviceTracks> devices;
    for (const DeviceReport& device : report_.devices) {
      const auto track = [&](std::string_view what) { return Counter{dump(device.id), what}; };
      devices.push_back(
          {{track(device.method == Method::estimate ? "estimated power (W)" : "power (W)"),
            track("memory (MiB)"), track("utilization (%)"), track("gap")}});
    }
    for_each_power_step(report_, [&](const PowerStep& step) {
      DeviceTracks& device = devices[step.device];
      auto& [power, memory, utilization, gap] = device.counters;
      if (step.start > device.until && (power.value || report_.devices[step.device].gap > 0s)) {
        set(gap, device.until, 1);
        set(gap, step.start, 0);
      }
      device.until = std::max(device.until, step.end);
      set(power, step.start, step.watts.value);
      if (const auto bytes = step.status[Quantity::memory].latest)
        set(memory, step.start, *bytes / 0x1p20);
      set(utilization, step.start, step.status[Quantity::utilization].latest);
    });
    const Nanos end = extent_of(report_);
    for (std::size_t index = 0; index < devices.size(); ++index) {
      auto& [power, memory, utilization, gap] = devices[index].counters;
      set(power, devices[index].until, power.value, true);
      if (report_.devices[index].gap > 0s && devices[index].until < end)
        set(gap, devices[index].until, 1);
    }
  }

  void write_regions(const std::vector<std::size_t>& runs, int process) {
    const RunPlacement& placement = report_.source->placements[runs.front()];
    Marks marks = marks_of(*report_.source, runs);
    sort_outer_first(marks.spans);
    add(naming("process_name", process, 0,
               std::string(trim("regions " + placement.run->header().host))));
    for (RegionName& region : marks.names) region.name = dump(region.name);
    std::vector<std::vector<Nanos>> open_ends(marks.threads.size());
    for (std::size_t track = 0; track < open_ends.size(); ++track)
      add(naming("thread_name", process, process * tracks_apart + track,
                 text("track {}", track + 1)));
    for (const Span& span : marks.spans) {
      std::vector<Nanos>& ends = open_ends[span.track];
      while (!ends.empty() && ends.back() <= span.start) ends.pop_back();
      const std::string common =
          text(R"("name":{},"cat":"region","pid":{},"tid":{})", marks.names[span.name].name,
               process, process * tracks_apart + span.track);
      const Nanos start = std::max(span.start + placement.offset, 0ns);
      const Nanos end = std::max(span.end + placement.offset, start);
      if (ends.empty() || span.end <= ends.back()) {
        ends.push_back(span.end);
        add(text(R"({{"ph":"X",{},"ts":{},"dur":{}}})", common, micros(start),
                 micros(end - start)));
        continue;
      }
      // Slices of a thread must nest. One that does not is shown on a track beside it.
      ++crossing_;
      add(text(R"({{"ph":"b",{},"id":{},"ts":{}}})", common, crossing_, micros(start)));
      add(text(R"({{"ph":"e",{},"id":{},"ts":{}}})", common, crossing_, micros(end)));
    }
  }

  /// Perfetto takes threads with one id for the same, whatever their process.
  static constexpr std::size_t tracks_apart = 100'000;

  const Report& report_;
  const std::function<void(std::string_view)>& write_;
  std::uint64_t crossing_ = 0;
};

}  // namespace

void write_trace(const Report& report, const std::function<void(std::string_view)>& write) {
  TraceWriter(report, write).write_all();
}

}  // namespace joulemark::detail::inline report_folder
