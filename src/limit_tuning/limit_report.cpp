#include "limit_tuning/limit_report.h"

#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "report/json.h"

namespace joulemark::detail::inline limit_tuning_folder {
namespace {

struct StepChange {
  double energy = 0;  ///< In percent.
  double time = 0;
};

StepChange against_highest(const optimize::Measurement& point, const TuningResult& result) {
  const optimize::Measurement& highest = result.curve.measurements.front();
  return {100 * (point.joules / highest.joules - 1), 100 * (point.seconds / highest.seconds - 1)};
}

Json point_json(const optimize::Measurement& point, const TuningResult& result) {
  const StepChange change = against_highest(point, result);
  const auto per_step = [&](double value) { return result.curve.per_step ? Json(value) : Json(); };
  return {{"limit_watts", point.limit.value},
          {"joules_per_step", per_step(point.joules.value)},
          {"seconds_per_step", per_step(point.seconds.count())},
          {"mean_watts", (point.joules / point.seconds).value},
          {"energy_change_percent", change.energy},
          {"time_change_percent", change.time}};
}

std::string conclusion(const TuningResult& result, const Style& style) {
  if (!result.chosen)
    return "The search had not ended, so no limit was chosen. It needs more steps.";
  const Watts highest = result.curve.measurements.front().limit;
  const Watts limit = result.chosen->limit;
  if (limit == highest) return text("No limit was better than the present {} W.", highest.value);
  const StepChange change = against_highest(*result.chosen, result);
  const std::string figures =
      text("At {} W, a step took {:+.1f}% energy and {:+.1f}% time against {} W{}", limit.value,
           change.energy, change.time, highest.value, result.cached ? " in the cache" : "");
  if (result.held_steps <= 0) return figures + ", by its probe alone.";
  return text("{}, over {:.0f} steps after the search. In all, such steps saved {}.", figures,
              result.held_steps, style.energy(result.saved));
}

}  // namespace

Json tuning_json(const TuningReport& report) {
  const TuningResult& result = report.result;
  Json curve = Json::array();
  for (const auto& point : result.curve.measurements) curve.push_back(point_json(point, result));
  return {{"gpus", report.gpus.empty() ? Json() : Json(report.gpus)},
          {"chosen", result.chosen ? point_json(*result.chosen, result) : Json()},
          {"held_steps", static_cast<std::int64_t>(result.held_steps)},
          {"saved_joules", result.saved.value},
          {"searches", result.searches},
          {"cached", result.cached},
          {"curve", curve},
          {"warnings", report.warnings}};
}

std::string tuning_text(const TuningReport& report, const Style& style) {
  const TuningResult& result = report.result;
  if (result.searches == 0 && !result.cached) return "";
  Table table{{{"limit", "energy/step", "time/step", "power", "energy", "time", ""}}, "rrrrrrl"};
  for (const auto& point : result.curve.measurements) {
    const StepChange change = against_highest(point, result);
    const bool per_step = result.curve.per_step;
    table.rows.push_back(
        {text("{} W", point.limit.value), per_step ? style.energy(point.joules) : "",
         per_step ? duration_text(point.seconds) : "", power_text(point.joules / point.seconds),
         text("{:+.1f}%", change.energy), text("{:+.1f}%", change.time),
         result.chosen && result.chosen->limit == point.limit ? "chosen" : ""});
  }
  const std::string origin = result.cached ? ", from the cache"
                             : result.searches > 1
                                 ? text(", in the last of {} searches", result.searches)
                                 : "";
  return text("{}\n\n{}  {}\n",
              style.bold(text("joulemark: power limits of {}{}", printable(report.gpus), origin)),
              table.rows.size() > 1 ? table_text(table) + "\n" : "",
              wrapped(conclusion(result, style), "  "));
}

}  // namespace joulemark::detail::inline limit_tuning_folder
