#pragma once

#include "devices/selection.h"

namespace joulemark::detail::inline devices_folder {

/// Gives each device in the total the sensors for the job's share, or else a `share_error`.
/// `sockets` is the machine's number of them. Returns Header::scopes. Throws Error.
std::vector<std::string> add_activity(const System& system, const Wanted& wanted, int sockets,
                                      std::vector<Device>& devices);

}  // namespace joulemark::detail::inline devices_folder
