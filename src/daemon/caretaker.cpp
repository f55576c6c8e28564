#include "daemon/caretaker.h"

#include "base/text.h"
#include "daemon/lease.h"

namespace joulemark::detail::inline daemon_folder {

bool Caretaker::restore(const std::string& key) try {
  if (path_exists(journal_of(key, journals_)) &&
      Lease::restore_abandoned(control_of(key), journals_))
    log_(text("restored {} from its journal", key));
  return true;
} catch (const Error& error) {
  if (said_.insert(error.what()).second) log_(error.what());
  return dynamic_cast<const DamagedJournal*>(&error) != nullptr;
}

void Caretaker::restore_all() {
  for (const Path& journal : journals_in(journals_)) restore(journal.stem());
}

/// A GPU that was not there at the start is looked for every half minute.
std::shared_ptr<GpuControl> Caretaker::control_of(const std::string& key) {
  for (const Device& device : inventory_.devices) {
    if (device.control && device.control->key() == key) return device.control;
  }
  if (now() - looked_ > 30s) {
    inventory_ = discover(System::current(), {"nvml", "amdgpu"}, true);
    looked_ = now();
  }
  throw Error(text("{} has settings to restore, but cannot be reached", printable(key)),
              "It is looked for until it can");
}

}  // namespace joulemark::detail::inline daemon_folder
