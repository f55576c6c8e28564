#include <cmath>
#include <set>

#include "analysis/analysis.h"
#include "base/text.h"
#include "compare/bench.h"

namespace joulemark::detail::inline compare_folder {
namespace {

class Inspector {
 public:
  Inspector(const Bench& bench, const BenchCommand& command, std::vector<Warning>& warnings)
      : bench_(bench), command_(command), name_(in_quotes(command.name)), warnings_(warnings) {}

  void inspect() {
    const Footing footing(bench_);
    const Metric& metric = compared_metric(bench_);
    std::vector<double> joules;
    std::vector<std::size_t> numbers;
    for (std::size_t i = 0; i < command_.runs.size(); ++i) {
      const auto value = metric.of(command_.runs[i], bench_);
      if (!value || !footing.admits(command_.runs[i])) continue;
      joules.push_back(*value);
      numbers.push_back(i + 1);
    }
    if (joules.size() < command_.runs.size()) {
      warn("runs-left-out",
           text("{} of the runs of {} lack some readings, and were left out of the means.",
                command_.runs.size() - joules.size(), name_));
    }
    check_outliers(joules, numbers);
    check_drift(joules);
    check_throttling();
    check_length();
    check_others(footing.measured);
  }

 private:
  void warn(const char* code, std::string message) {
    warnings_.push_back({code, std::move(message)});
  }

  template <class Test>
  [[nodiscard]] std::size_t runs_with(Test test) const {
    return std::ranges::count_if(command_.runs,
                                 [&](const Repetition& run) { return test(run.report); });
  }

  void check_outliers(const std::vector<double>& joules, const std::vector<std::size_t>& numbers) {
    const std::vector<std::size_t> outliers = outliers_in(joules);
    if (outliers.empty()) return;
    std::vector<std::string> listed;
    for (const std::size_t outlier :
         std::span(outliers).first(std::min<std::size_t>(outliers.size(), 10)))
      listed.push_back(std::to_string(numbers[outlier]));
    warn("outliers",
         text("The energy of {} was far from its usual in run {}. {}", name_, join(listed, ", "),
              numbers[outliers.front()] == 1 ? "Caches may have been cold; --warmup fills them."
                                             : "Something else may have been running."));
  }

  void check_drift(const std::vector<double>& joules) {
    std::vector<double> heat;
    for (const Repetition& run : command_.runs) {
      std::optional<double> hottest;
      for (const DeviceReport& device : run.report.devices)
        hottest = std::max(hottest, device.peak_temperature_celsius);
      if (hottest) heat.push_back(*hottest);
    }
    // Heat levels off, so that it need not follow a straight line.
    if (heat.size() > 1 && std::abs(heat.back() - heat.front()) >= 5) {
      warn("thermal-drift", text("The temperature went from {:.0f} to {:.0f} C over the runs of "
                                 "{}, and a warmer chip draws more. --warmup heats it first.",
                                 heat.front(), heat.back(), name_));
    }
    const auto trend = trend_in(joules);
    const double mean = spread_of(joules).value_or(Spread{}).mean;
    if (trend && std::abs(*trend) > 0.03 * mean) {
      warn("drift",
           text("The energy of {} {} by {:.0f}% from its first run to its last, so its mean "
                "depends on when it ran. Heat or caches may be the cause; try --warmup.",
                name_, *trend > 0 ? "rose" : "fell",
                100 * std::abs(*trend) / std::max(mean - *trend / 2, mean / 10)));
    }
  }

  void check_throttling() {
    const std::size_t count = runs_with([](const Report& report) {
      return std::ranges::any_of(report.devices,
                                 [](const DeviceReport& device) { return device.throttled > 0s; });
    });
    if (count == 0) return;
    warn("throttled", text("A GPU was slowed for power or heat in {} of the runs of {}, so the "
                           "figures depend on its limit and its cooling.",
                           count, name_));
  }

  void check_length() {
    // The kernel counts the busy time behind an estimate in ticks of 10 ms.
    const std::size_t count = runs_with([](const Report& report) {
      return std::ranges::count(report.warnings, "short-run", &Warning::code) > 0 ||
             report.seconds < (has_measurement(report) ? 20ms : 200ms);
    });
    if (count == 0) return;
    warn("short-run",
         text("{} of the runs of {} were too short to measure, and mostly show what happened "
              "around them. Repeat the work inside the command, for ten seconds or more.",
              count, name_));
  }

  void check_others(bool measured) {
    double others = 0;
    for (const Repetition& run : command_.runs)
      others += others_part(run.report, measured) / static_cast<double>(command_.runs.size());
    if (bench_.compares_shares() || others <= 0.1) return;
    warn("others-busy",
         text("Other programs account for {:.0f}% of the energy in the runs of {}, which can hide "
              "or fake a difference{}. Stop them, or use --compare share.",
              100 * others, name_,
              bench_.idle && !bench_.idle_stated ? ", and may be in the idle power too" : ""));
  }

  const Bench& bench_;
  const BenchCommand& command_;
  std::string name_;
  std::vector<Warning>& warnings_;
};

}  // namespace

std::vector<Warning> all_warnings(const Bench& bench) {
  std::vector<Warning> warnings = bench.warnings;
  for (const BenchCommand& command : bench.commands) Inspector(bench, command, warnings).inspect();
  std::set<std::string> codes{"short-run"};
  for (const BenchCommand& command : bench.commands) {
    for (const Repetition& run : command.runs) {
      for (const Warning& warning : run.report.warnings) {
        if (codes.insert(warning.code).second) warnings.push_back(warning);
      }
    }
  }
  return warnings;
}

}  // namespace joulemark::detail::inline compare_folder
