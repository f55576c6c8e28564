#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// One counter for a socket whose dies have one each. They must share a scale and a range.
///
/// On some AMD kernels every die shows the socket's counter. A die counts only once it has been
/// seen to differ from the first, and then with all its energy since it was first read.
Sensor sum_of_dies(std::vector<Sensor> dies, bool may_mirror);

}  // namespace joulemark::detail::inline devices_folder
