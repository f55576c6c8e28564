#pragma once

#include <string>
#include <vector>

#include "devices/selection.h"

namespace joulemark::detail::inline proxy_folder {

/// The processes that listen on a TCP port of this machine, as far as this user may see them.
std::vector<int> listeners_on(int port);

/// The ids of the devices that a server uses, for a user who has named none. Empty for all. Throws
/// Error if there are several GPUs, and the driver shows the server on none.
std::vector<std::string> devices_of_server(const std::vector<Device>& visible,
                                           const std::vector<int>& server);

}  // namespace joulemark::detail::inline proxy_folder
