#include "compare/bench.h"

#include <array>

#include "analysis/analysis.h"
#include "analysis/share_account.h"

namespace joulemark::detail::inline compare_folder {
namespace {

using Value = std::optional<double>;

template <class Unit>
Value value_of(std::optional<Amount<Unit>> amount) {
  return amount ? Value(amount->value) : std::nullopt;
}

Value gpu_sum(const Repetition& run, Value DeviceReport::* figure) {
  Value sum;
  for (const DeviceReport& device : run.report.devices) {
    const Value part = device.*figure;
    if (kind_of(device.id) == "gpu" && !device.left_out() && part) sum = sum.value_or(0) + *part;
  }
  return sum;
}

/// Over the runs that count.
template <class Figure>
std::optional<Spread> spread_over(const BenchCommand& command, const Bench& bench, Figure figure) {
  const Footing footing(bench);
  std::vector<double> values;
  for (const Repetition& run : command.runs) {
    if (const Value value = figure(run); value && footing.admits(run)) values.push_back(*value);
  }
  return spread_of(values);
}

using Kind = Metric::Kind;
constexpr std::array<Metric, 13> all_metrics{{
    {"seconds", "time", Kind::time,
     [](const Repetition& run, const Bench&) { return Value(run.report.seconds.count()); }},
    {"joules", "", Kind::energy,
     [](const Repetition& run, const Bench&) { return value_of(run.report.joules); }},
    {"measured_joules", "measured", Kind::energy,
     [](const Repetition& run, const Bench&) { return value_of(run.report.measured_joules); }},
    {"estimated_joules", "estimated", Kind::energy,
     [](const Repetition& run, const Bench&) { return value_of(run.report.estimated_joules); }},
    {"job_joules", "job's share", Kind::energy,
     [](const Repetition& run, const Bench&) { return value_of(job_joules(run.report)); }},
    {"compared_joules", "compared", Kind::energy,
     [](const Repetition& run, const Bench& bench) {
       const auto figure = bench.yardstick.of(run.report, bench.measured());
       return figure ? Value(figure->joules) : std::nullopt;
     }},
    {"above_idle_joules", "above idle", Kind::energy,
     [](const Repetition& run, const Bench&) {
       const Value joules = compared_joules(run.report);
       return joules && run.idle ? Value(*joules - (*run.idle * run.report.seconds).value)
                                 : std::nullopt;
     }},
    {"mean_watts", "mean power", Kind::power,
     [](const Repetition& run, const Bench&) {
       const Value joules = compared_joules(run.report);
       return joules ? Value(*joules / run.report.seconds.count()) : std::nullopt;
     }},
    {"peak_watts", "peak power", Kind::power,
     [](const Repetition& run, const Bench&) { return value_of(run.peak); }},
    {"mean_gpu_memory_bytes", "GPU memory", Kind::memory,
     [](const Repetition& run, const Bench&) {
       return gpu_sum(run, &DeviceReport::mean_memory_bytes);
     }},
    {"peak_gpu_memory_bytes", "peak memory", Kind::memory,
     [](const Repetition& run, const Bench&) {
       return gpu_sum(run, &DeviceReport::peak_memory_bytes);
     }},
    {"tail_joules", "tail", Kind::energy,
     [](const Repetition& run, const Bench&) { return value_of(run.tail_joules); }},
    {"tail_seconds", "tail time", Kind::time,
     [](const Repetition& run, const Bench&) {
       return run.tail ? Value(run.tail->count()) : std::nullopt;
     }},
}};

}  // namespace

bool Bench::measured() const {
  return std::ranges::any_of(commands, [](const BenchCommand& command) {
    return std::ranges::any_of(command.runs, has_measurement, &Repetition::report);
  });
}

Runs Bench::runs() const {
  Runs all;
  for (const BenchCommand& command : commands) {
    for (const Repetition& run : command.runs) all.push_back(&run.report);
  }
  return all;
}

bool Bench::takes_turns() const {
  return std::ranges::all_of(commands, [&](const BenchCommand& command) {
    return command.setup == commands.front().setup && command.cleanup == commands.front().cleanup;
  });
}

std::vector<Entrant> Bench::entrants() const {
  const Footing footing(*this);
  std::vector<Entrant> all;
  for (const BenchCommand& command : commands) {
    all.push_back({command.name});
    for (const Repetition& run : command.runs) {
      if (footing.admits(run)) all.back().runs.push_back(&run.report);
    }
  }
  return all;
}

Footing::Footing(const Bench& bench) : measured(bench.measured()) {
  for (const BenchCommand& command : bench.commands) {
    for (const Repetition& run : command.runs) {
      const auto compared = [&](const DeviceReport& device) {
        return is_compared(device, measured) || device.left_out();
      };
      devices = std::max<std::size_t>(devices, std::ranges::count_if(run.report.devices, compared));
    }
  }
}

bool Footing::admits(const Repetition& run) const {
  std::size_t whole = 0;
  for (const DeviceReport& device : run.report.devices) {
    const bool read = is_compared(device, measured) && device.gap <= 0.01 * run.report.seconds;
    if (read || device.left_out()) ++whole;
  }
  return whole == devices;
}

std::span<const Metric> metrics() { return all_metrics; }

const Metric& metric_named(std::string_view key) {
  return *std::ranges::find(all_metrics, key, &Metric::key);
}

const Metric& compared_metric(const Bench& bench) {
  if (!bench.yardstick.is_whole()) return metric_named("compared_joules");
  if (bench.compares_shares()) return metric_named("job_joules");
  return metric_named(bench.measured() ? "measured_joules" : "estimated_joules");
}

std::optional<Spread> spread_of(const Metric& metric, const BenchCommand& command,
                                const Bench& bench) {
  return spread_over(command, bench, [&](const Repetition& run) { return metric.of(run, bench); });
}

std::optional<Spread> spread_of(const Yardstick& yardstick, const BenchCommand& command,
                                const Bench& bench) {
  return spread_over(command, bench, [&, measured = bench.measured()](const Repetition& run) {
    const auto figure = yardstick.of(run.report, measured);
    return figure ? Value(figure->joules) : std::nullopt;
  });
}

std::vector<Comparison> comparisons(const Bench& bench) {
  const auto work = bench.yardstick.is_whole() ? main_work_of(bench.runs(), bench.compares_shares())
                                               : std::nullopt;
  std::vector<Comparison> result;
  for (const BenchCommand& command : std::span(bench.commands).subspan(1)) {
    const double confidence =
        1 - (1 - usual_confidence) / static_cast<double>(bench.commands.size() - 1);
    const auto change = [&](const auto& metric) {
      const auto from = spread_of(metric, bench.commands.front(), bench);
      const auto to = spread_of(metric, command, bench);
      return from && to && std::min(from->count, to->count) > 1
                 ? change_between(*from, *to, confidence)
                 : std::nullopt;
    };
    result.push_back({command, change(compared_metric(bench)),
                      change(metric_named("above_idle_joules")), change(metric_named("seconds")),
                      work ? change(*work) : std::nullopt});
  }
  return result;
}

}  // namespace joulemark::detail::inline compare_folder
