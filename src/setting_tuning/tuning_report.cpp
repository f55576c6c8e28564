#include "setting_tuning/tuning_report.h"

#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "report/json.h"

namespace joulemark::detail::inline setting_tuning_folder {
namespace {

/// A search favors the settings whose probes happened to look good. So it takes this many
/// deviations for an interval to hold the truth nineteen times in twenty.
constexpr double interval_deviations = 2.3;

/// Below this, it is only rounding: all steps were at the highest setting.
constexpr double least_deviation = 1e-6;

/// Steps around a change of the setting or of the work are counted only roughly.
Spending with_allowance(Spending spent) {
  constexpr double part = 0.015;
  spent.highest_seconds.variance +=
      std::pow(part * (spent.highest_seconds.mean - spent.seconds.count()), 2);
  spent.highest_joules.variance +=
      std::pow(part * (spent.highest_joules.mean - spent.joules.value), 2);
  return spent;
}

/// Against the highest setting, in percent.
struct PercentChange {
  explicit PercentChange(const Normal& logarithm)
      : value(100 * std::expm1(logarithm.mean)),
        error(logarithm.deviation() >= least_deviation
                  ? (100 + value) * interval_deviations * logarithm.deviation()
                  : 0) {}

  [[nodiscard]] std::string words() const {
    return error > 0 ? text("{:+.1f}% \u00B1{:.1f}", value, std::max(error, 0.1))
                     : text("{:+.1f}%", value);
  }

  double value;
  double error;
};

struct Changes {
  explicit Changes(const Spending& spent) : energy(spent.energy()), time(spent.time()) {}
  Changes(const Point& point, const Point& highest)
      : energy({std::log(point.joules / highest.joules), std::pow(point.energy_error, 2)}),
        time({std::log(point.seconds / highest.seconds), std::pow(point.time_error, 2)}) {}

  [[nodiscard]] Json added_to(Json json) const {
    for (const auto& [name, change] : {std::pair("energy", energy), std::pair("time", time)}) {
      json[text("{}_change_percent", name)] = change.value;
      json[text("{}_interval_percent", name)] = {change.value - change.error,
                                                 change.value + change.error};
    }
    return json;
  }
  [[nodiscard]] std::string words() const {
    return text("{} energy and {} time", energy.words(), time.words());
  }

  PercentChange energy;
  PercentChange time;
};

Json point_json(const Point& point, const TuningReport& report) {
  return Changes(point, report.standing.curve.front())
      .added_to({{report.knob == Knob::limit ? "limit_watts" : "clock_mhz", point.setting},
                 {"joules_per_step", point.joules.value},
                 {"seconds_per_step", point.seconds.count()},
                 {"mean_watts", (point.joules / point.seconds).value}});
}

Joules saved_by(const Spending& spent) { return Joules{spent.highest_joules.mean} - spent.joules; }

/// To two digits, and never less.
std::optional<std::int64_t> steps_needed(const Standing& standing) {
  if (!standing.steps_needed) return std::nullopt;
  const double unit =
      std::pow(10, std::floor(std::log10(std::max(*standing.steps_needed, 10.0))) - 1);
  return std::llround(std::ceil(*standing.steps_needed / unit) * unit);
}

std::string choice_text(const TuningReport& report) {
  const Standing& standing = report.standing;
  const std::string highest = setting_text(report.knob, report.highest);
  if (!standing.chosen && !standing.steps_needed)
    return text("Tuning ended before a {} was chosen.", noun_of(report.knob));
  if (!standing.chosen) {
    return text(
        "The run was too short to choose a {} safely, so it stayed at {} between probes. It "
        "would need about {} steps.",
        noun_of(report.knob), highest, steps_needed(standing).value_or(0));
  }
  if (standing.chosen->setting == report.highest)
    return text("No {} was better than the present {}.", noun_of(report.knob), highest);
  return text("At {}, a step took {} against {}.",
              setting_text(report.knob, standing.chosen->setting),
              Changes(*standing.chosen, standing.curve.front()).words(), highest);
}

std::string run_text(const Spending& spent, const Style& style) {
  if (spent.energy().deviation() < least_deviation) return "";
  const Joules saved = saved_by(spent);
  if (std::abs(spent.energy().mean) < 2 * spent.energy().deviation()) {
    return text(" All {:.0f} steps, the search included, took {}, so no saving or loss is certain.",
                spent.steps, Changes(spent).words());
  }
  return text(" All {:.0f} steps, the search included, took {}, which {} {}.", spent.steps,
              Changes(spent).words(), saved.value < 0 ? "lost" : "saved",
              style.energy(Joules{std::abs(saved.value)}));
}

}  // namespace

Json tuning_json(const TuningReport& report) {
  const Standing& standing = report.standing;
  const Spending spent = with_allowance(standing.spent);
  Json curve = Json::array();
  for (const Point& point : standing.curve) curve.push_back(point_json(point, report));
  const double saved = saved_by(spent).value;
  const double error = interval_deviations * std::sqrt(spent.highest_joules.variance);
  return {{"gpus", report.gpus.empty() ? Json() : Json(report.gpus)},
          {"chosen", standing.chosen ? point_json(*standing.chosen, report) : Json()},
          {"steps_needed", or_null(steps_needed(standing))},
          {"held_steps", std::llround(standing.held_steps)},
          {"run", Changes(spent).added_to({{"steps", std::llround(spent.steps)}})},
          {"saved_joules", saved},
          {"saved_interval_joules", {saved - error, saved + error}},
          {"searches", standing.searches},
          {"cached", standing.recalled},
          {"curve", curve},
          {"too_slow", standing.too_slow},
          {"warnings", report.warnings}};
}

std::string tuning_text(const TuningReport& report, const Style& style) {
  const Standing& standing = report.standing;
  if (report.highest == 0) return "";
  Table table{{{report.knob == Knob::limit ? "limit" : "clock", "energy/step", "time/step", "power",
                "energy", "time", ""}},
              "rrrrlll"};
  for (const Point& point : standing.curve) {
    const Changes changes(point, standing.curve.front());
    table.rows.push_back(
        {setting_text(report.knob, point.setting), style.energy(point.joules),
         duration_text(point.seconds), power_text(point.joules / point.seconds),
         changes.energy.words(), changes.time.words(),
         standing.chosen && standing.chosen->setting == point.setting ? "chosen" : ""});
  }
  for (const double setting : standing.too_slow)
    table.rows.push_back({setting_text(report.knob, setting), "", "", "", "", "", "too slow"});
  const std::string origin = standing.recalled ? ", from the cache"
                             : standing.searches > 1
                                 ? text(", in the last of {} searches", standing.searches)
                                 : "";
  return text("{}\n\n{}  {}\n",
              style.bold(text("joulemark: {}s of {}{}", noun_of(report.knob),
                              printable(report.gpus), origin)),
              table.rows.size() > 1 ? table_text(table) + "\n" : "",
              wrapped(choice_text(report) + run_text(with_allowance(standing.spent), style), "  "));
}

}  // namespace joulemark::detail::inline setting_tuning_folder
