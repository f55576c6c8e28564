#include "pipeline/plan_output.h"

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "pipeline/pipeline_files.h"
#include "plotter.h"

namespace joulemark::cli {
namespace {

using detail::UsageError;

Watts blocking_power(const Arguments& arguments) {
  const auto given = arguments.option("blocking-watts");
  const auto watts = detail::parse_number(given.value_or(""));
  if (watts && *watts >= 0 && *watts <= 1e5) return {*watts};
  throw UsageError(
      given ? "--blocking-watts is " + detail::in_quotes(*given) : "plan needs --blocking-watts",
      "Give the watts that one GPU draws while it waits for another");
}

void doubt_blocking(Watts blocking, const detail::PipelineProfile& profile) {
  Watts most;
  for (const auto& stage : profile) {
    for (const auto& points : stage) {
      for (const detail::ClockPoint& point : points)
        most = std::max(most, point.joules / point.time);
    }
  }
  if (blocking <= most) return;
  tell_error(
      detail::text("--blocking-watts is above the {} of the profile's hungriest operation, "
                   "so one of the two is probably wrong.",
                   detail::power_text(most)));
}

detail::Schedule schedule_for(const Arguments& arguments, int stages) {
  const auto microbatches = arguments.count("microbatches");
  const auto chunks = arguments.count("chunks");
  if (const auto order = arguments.option("order")) {
    if (microbatches || chunks || arguments.option("schedule"))
      throw UsageError("--order gives the whole schedule",
                       "Leave out --microbatches, --schedule and --chunks");
    return detail::read_schedule(*order);
  }
  if (!microbatches)
    throw UsageError("plan needs --microbatches, or --order", "Give their number in one iteration");
  const int count = *microbatches;
  const std::string name = arguments.choice("schedule");
  if (name == "interleaved") return detail::interleaved(stages, count, chunks.value_or(2));
  if (chunks)
    throw UsageError("--chunks is for --schedule interleaved", "Add that, or leave it out");
  return name == "gpipe" ? detail::gpipe(stages, count)
                         : detail::one_forward_one_backward(stages, count);
}

}  // namespace

int plan_command(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw UsageError("plan takes one profile", "Run it for each");
  const detail::Settings& settings = arguments.settings;
  const detail::Path picture = picture_named(arguments.option("plot").value_or(""));
  const std::vector<detail::Path> inputs{arguments.operands.front(),
                                         arguments.option("order").value_or("")};
  check_target(settings.json, inputs);
  check_target(picture, inputs);
  const Watts blocking = blocking_power(arguments);
  std::optional<detail::Nanos> deadline;
  if (const auto given = arguments.option("deadline"))
    deadline = detail::parse_duration(*given, "--deadline");

  const detail::PipelineProfile profile = detail::read_pipeline_profile(inputs.front());
  const detail::PipelinePlan plan = plan_pipeline(
      profile, schedule_for(arguments, static_cast<int>(profile.size())), blocking, deadline);
  doubt_blocking(blocking, profile);
  show_summary(settings, plan_text(plan, summary_style(settings)));
  if (settings.json.empty() && picture.empty()) return 0;
  const std::string json = detail::dump(plan_json(plan)) + "\n";
  write_json(settings, json);
  if (!picture.empty()) draw_picture(detail::SignalGate(), json, {"plan", picture});
  return 0;
}

}  // namespace joulemark::cli
