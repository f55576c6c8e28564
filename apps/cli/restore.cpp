#include <unistd.h>

#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "daemon/guardian.h"
#include "daemon/lease.h"
#include "devices/discovery.h"

namespace joulemark::cli {
namespace {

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
  for (const detail::Path& folder : detail::journal_folders()) {
    if (access(folder.c_str(), R_OK) != 0) {
      if (errno != EACCES) continue;
      throw Error(text("the journals in {} are root's", folder.native()),
                  "joulemarkd restores them by itself; where it does not run, use `sudo joulemark "
                  "restore`");
    }
    detail::prepare_journal_folder(folder);  // Nobody else's journal may be acted on.
    std::ranges::copy_if(detail::list_folder(folder), std::back_inserter(journals),
                         [](const detail::Path& file) { return file.extension() == ".json"; });
  }
  if (journals.empty()) {
    print("There is nothing to restore.\n");
    return 0;
  }
  const detail::Inventory inventory = discover(detail::System::current(), {"nvml", "amdgpu"}, true);
  return std::ranges::count_if(
             journals,
             [&](const detail::Path& journal) { return !restore_one(journal, inventory); }) > 0
             ? 1
             : 0;
}

}  // namespace joulemark::cli
