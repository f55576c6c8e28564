#pragma once

#include <map>
#include <string>

#include "joulemark/report.h"

// The regions of a model, as people know them.
namespace joulemark::detail::inline report_folder {

/// False for a user's region, and for one that only holds a phase's modules together.
bool is_layer_or_activity(const RegionReport& region);

/// Gives the modules of repeated blocks one name: `h.*.mlp` for `h.0.mlp` and `h.1.mlp`. A number
/// that is no block's, as that of a single layer in a sequence, stays.
class BlockNames {
 public:
  /// Leaves all names as they are.
  BlockNames() = default;
  explicit BlockNames(const Report& report);

  [[nodiscard]] const std::string& of(const RegionReport& region) const;

 private:
  std::map<std::string, std::string> patterns_;  ///< By a module's name.
};

}  // namespace joulemark::detail::inline report_folder
