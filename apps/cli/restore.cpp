#include <unistd.h>

#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "daemon/guardian.h"
#include "daemon/lease.h"
#include "devices/discovery.h"

namespace joulemark::cli {
namespace {

using detail::journals_in;
using detail::text;

/// Returns whether it worked.
bool restore_one(const detail::Path& journal, const detail::Inventory& inventory) try {
  const std::string key = journal.stem();
  for (const detail::Device& gpu : inventory.devices) {
    if (!gpu.control || gpu.control->key() != key) continue;
    if (detail::Lease::restore_abandoned(gpu.control, journal.parent_path())) {
      print(text("{} is restored, with a limit of {} W.\n", gpu.info.id,
                 gpu.control->limits().current.value));
    } else {
      print(text("{} is held by a program that still runs, and is restored when that ends.\n",
                 gpu.info.id));
    }
    return true;
  }
  throw Error(
      text("{} is of a GPU that cannot be seen from here", detail::in_quotes(journal.native())),
      "Run this outside any container or job, and see `joulemark doctor`");
} catch (const Error& error) {
  tell_error(error.what());
  return false;
}

}  // namespace

int restore_command(const Arguments& /*arguments*/) {
  std::vector<detail::Path> journals;
  bool whole = true;
  for (const detail::Path& folder : detail::journal_folders()) {
    if (access(folder.c_str(), R_OK) == 0) {
      detail::prepare_journal_folder(folder);  // Nobody else's journal may be acted on.
      std::ranges::copy(journals_in(folder), std::back_inserter(journals));
    } else if (errno == EACCES) {
      whole = false;
      tell_error(
          text("the journals in {} are root's. joulemarkd restores them by itself; where it does "
               "not run, use `sudo joulemark restore`.",
               folder.native()));
    }
  }
  for (const detail::Path& folder : detail::others_journal_folders()) {
    if (journals_in(folder).empty()) continue;
    whole = false;
    tell_error(text("{} holds another user's journal. Have that user run `joulemark restore`.",
                    detail::in_quotes(folder.native())));
  }
  if (journals.empty()) {
    if (whole) print("There is nothing to restore.\n");
    return whole ? 0 : 1;
  }
  const detail::Inventory inventory = discover(detail::System::current(), {"nvml", "amdgpu"}, true);
  for (const detail::Path& journal : journals) whole = restore_one(journal, inventory) && whole;
  return whole ? 0 : 1;
}

}  // namespace joulemark::cli
