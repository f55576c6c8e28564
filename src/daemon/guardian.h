#pragma once

// Without joulemarkd, a privileged program still does not change a GPU itself. It starts a
// guardian, which serves it alone as the daemon would, and outlives it until all is restored.

#include <string>
#include <vector>

#include "base/file.h"

namespace joulemark::detail::inline daemon_folder {

/// `command` must lead to `guard`. Returns the socket to it. Throws Error.
File start_guardian(std::vector<std::string> command);

/// The guardian's whole life, on the socket that is its standard input. Returns its exit status.
int guard();

/// Where this user's guardians may have journals. The first is the daemon's folder too, so that a
/// GPU has one holder among them all.
std::vector<Path> journal_folders();
std::vector<Path> others_journal_folders();

}  // namespace joulemark::detail::inline daemon_folder
