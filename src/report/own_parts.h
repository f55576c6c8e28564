#pragma once

#include "joulemark/report.h"

namespace joulemark::detail::inline report_folder {

/// What a region has beyond its children.
struct OwnPart {
  std::optional<std::size_t> parent;  ///< Into Report::regions.
  Seconds seconds{};
  std::map<std::string, Joules> devices;  ///< Those in the total.
};

/// Parallel to the report's regions. Unlike `self_joules`, these are not shared with unrelated
/// regions that are open at the same time, such as a step on the host while a layer runs on a GPU.
std::vector<OwnPart> own_parts(const Report& report);
/// The same, except that layers and activities together have no more than each device's energy.
/// Several processes or streams may each be in a layer at once, and then share it.
std::vector<OwnPart> own_layer_parts(const Report& report);

}  // namespace joulemark::detail::inline report_folder
