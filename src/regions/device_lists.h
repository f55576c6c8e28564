#pragma once

#include <map>

#include "analysis/analysis.h"

namespace joulemark::detail::inline regions_folder {

/// Which devices the spans of some runs are about.
struct DeviceLists {
  /// `lists` are Marks::device_lists.
  DeviceLists(const Analysis& analysis, const std::vector<std::size_t>& runs,
              const std::vector<std::string>& lists);

  /// By index into Report::devices, and then for each list: whether that has the device.
  std::map<std::size_t, std::vector<bool>> counted;
  bool are_ids = true;  ///< Otherwise they are a trace's ordinals.
  std::vector<Warning> warnings;
};

}  // namespace joulemark::detail::inline regions_folder
