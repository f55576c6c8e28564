#include "pipeline_tuning/pipeline_report.h"

#include "base/json.h"
#include "base/text.h"
#include "report/json.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

Json profile_rows(const PipelineProfile& profile) {
  Json rows = Json::array();
  for (std::size_t part = 0; part < 2 * profile.size(); ++part) {
    for (const auto& [megahertz, time, joules] : profile[part / 2].at(part % 2)) {
      rows.push_back({{"stage", part / 2},
                      {"instruction", name_of(static_cast<Instruction>(part % 2))},
                      {"frequency", megahertz},
                      {"time", seconds(time)},
                      {"energy", joules.value}});
    }
  }
  return rows;
}

Json steps_json(const StepTotals& totals) {
  if (totals.steps == 0) return {};
  return {{"steps", std::lround(totals.steps)},
          {"joules_per_step", totals.joules_each().value},
          {"seconds_per_step", totals.time_each().count()}};
}

double energy_change(const Savings& savings) {
  return 100 * (savings.held().joules_each() / savings.baseline().joules_each() - 1);
}

double time_change(const Savings& savings) {
  return 100 * (savings.held().time_each() / savings.baseline().time_each() - 1);
}

std::string pipeline_outcome(const PipelineReport& report, const Style& style) {
  if (report.profile.empty()) return "Profiling had not ended, so nothing was planned.";
  std::string words = text("A waiting GPU drew {}. ", power_text(report.blocking));
  if (!report.plan.is_null()) {
    const double planned = report.plan.at("plan").at("joules");
    const double highest = report.plan.at("highest_clocks").at("joules");
    words += text("The last plan predicted {:+.1f}% energy for its pipeline. ",
                  100 * (planned / highest - 1));
  }
  if (report.slowdown > 1) {
    words += text(
        "Steps are stretched for a straggler that takes {:g} times as long, until "
        "set_straggler(None). ",
        report.slowdown);
  }
  const Savings& savings = report.savings;
  if (savings.held().steps > 0) {
    words += text(
        "As measured over {:.0f} steps, a step took {:+.1f}% energy and {:+.1f}% time against the "
        "highest clocks. ",
        savings.held().steps, energy_change(savings), time_change(savings));
  }
  if (savings.saved() == Joules{}) return words + "No saving has been measured.";
  return words + text("In all, measured steps saved {}.", style.energy(savings.saved()));
}

}  // namespace

Json pipeline_json(const PipelineReport& report) {
  constexpr std::array states{"off", "profiling", "highest-clocks", "planned"};
  Json held = steps_json(report.savings.held());
  if (!held.is_null()) {
    held["energy_change_percent"] = energy_change(report.savings);
    held["time_change_percent"] = time_change(report.savings);
  }
  return {{"gpus", report.gpus.empty() ? Json() : Json(report.gpus)},
          {"state", states.at(static_cast<std::size_t>(report.state))},
          {"baseline", steps_json(report.savings.baseline())},
          {"held", held},
          {"saved_joules", report.savings.saved().value},
          {"plans", report.plans},
          {"predicted", report.plan},
          {"blocking_watts", report.profile.empty() ? Json() : Json(report.blocking.value)},
          {"profile", profile_rows(report.profile)},
          {"warnings", report.warnings}};
}

std::string pipeline_text(const PipelineReport& report, const Style& style) {
  if (report.gpus.empty()) return "";
  return text("{}\n\n  {}\n",
              style.bold(text("joulemark: pipeline clocks of {}", printable(report.gpus))),
              wrapped(pipeline_outcome(report, style), "  "));
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
