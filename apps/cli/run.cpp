#include <unistd.h>

#include "api/session.h"
#include "commands.h"
#include "console.h"
#include "record/child.h"
#include "report/summary.h"

namespace joulemark::cli {

int run_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const detail::SignalGate gate;
  detail::Selection selection = detail::select_here(settings.wanted);
  detail::Storage storage(settings);
  std::optional<detail::Session> session;
  std::optional<detail::Child> child;
  try {
    check_json_target(settings);  // Only now, because it may lie in the new folder.
    session.emplace(std::move(selection), settings, storage, arguments.operands);
    child.emplace(gate, arguments.operands, std::vector<std::string>{});
  } catch (const Error& error) {
    // Leave the folder free for the corrected command.
    session.reset();
    storage.discard();
    const auto* launch = dynamic_cast<const detail::LaunchError*>(&error);
    if (launch == nullptr) throw;
    tell_error(error.what());
    return launch->status();
  }

  const int status = child->wait();
  try {
    session->stop(status);
    child->terminate_orphans();
    const Report report = detail::analyze({session->snapshot()}).report;
    tell("\n" + summary(report, style_for(STDERR_FILENO, settings)));
    write_json(settings, to_json(report));
  } catch (const std::exception& error) {
    tell_error(error.what());  // The command has run, so its status stands.
  }
  return status;
}

}  // namespace joulemark::cli
