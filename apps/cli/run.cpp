#include "run.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "final_report.h"
#include "job.h"
#include "load/load.h"
#include "record/launch.h"
#include "report/json.h"
#include "report/summary.h"
#include "startup.h"

namespace joulemark::cli {

int measure_command(const Arguments& arguments, const detail::SignalGate& gate,
                    Companion& companion) {
  const detail::Settings& settings = arguments.settings;
  FollowedJob job(arguments);
  auto child = arguments.operands.empty()
                   ? nullptr
                   : std::make_unique<detail::Child>(gate, arguments.operands);
  detail::Selection selection = job.select(gate, settings.wanted, exit_before_launch);
  const auto storage = prepare_outputs(settings);
  std::unique_ptr<detail::Session> session;
  const auto leave_folder_free = [&] {
    session.reset();
    storage->discard();
  };
  try {
    companion.prepare(selection);
    session = std::make_unique<detail::Session>(
        std::move(selection), settings,
        job.prepare({storage, arguments.operands, companion.needs_windows()}));
    if (const auto signal = gate.request_to_end()) {
      leave_folder_free();
      return 128 + *signal;
    }
    if (child) child->launch(job.variables(*session), {-1, -1, -1}, job.has_functions());
  } catch (const Error& error) {
    leave_folder_free();
    const auto* launch = dynamic_cast<const detail::LaunchError*>(&error);
    if (launch == nullptr) throw;
    tell_error(error.what());
    return launch->status();
  }

  companion.begin(*session);
  job.begin(*session, child ? std::optional(child->id()) : std::nullopt);
  if (!child) sleep_until(gate, detail::latest_time, job.process());
  const int status = child ? child->wait() : 0;
  // The status of a process that is not our child is unknown.
  const auto recorded = job.process() ? std::nullopt : std::optional(status);
  FinalReport result;
  try {
    session->end(recorded);
    companion.end();
    job.end(*session);
    if (child) session->warn(child->left_running());
    session->stop(recorded);
    if (child) child->terminate_orphans();
    result = final_report(*session, *storage, settings, gate);
    Report& report = result.report;
    if (const auto launch = detail::Launch::current(); launch.ranks > 1) {
      report.warnings.push_back(
          {"one-rank",
           detail::text(
               "This is rank {} of {}. Do not add up the ranks' figures, since they may cover the "
               "same devices: give all one -o folder, and use `joulemark report` on it.",
               launch.rank.value_or(0), launch.ranks.value_or(0))});
    }
    tell("\n" +
         summary(report, style_for(STDERR_FILENO, settings), arguments.command->name == "tune"));
    detail::Json json = settings.json.empty() ? detail::Json() : detail::result_json(report);
    companion.report(json);
    if (!settings.json.empty()) write_json(settings, detail::result_text(json, report));
    companion.draw(gate);
  } catch (const std::exception& error) {
    tell_error(error.what());  // The command has run, so its status stands.
  }
  child.reset();
  if (result.abandoned.valid()) _exit(status);
  return status;
}

int run_command(const Arguments& arguments) {
  Companion nobody;
  return measure_command(arguments, detail::SignalGate(), nobody);
}

}  // namespace joulemark::cli
