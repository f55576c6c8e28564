#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "joulemark/basics.h"

namespace joulemark::detail::inline stacks_folder {

/// What could not be sampled in a run, for one warning that gives each remedy once.
class Shortfall {
 public:
  void add(const std::string& program, const std::string& remedy);
  /// These two take what the sampler said as it gave up.
  void add_python(const std::string& program, const std::string& failure);
  void add_native(const std::string& program, const std::string& failure);
  [[nodiscard]] std::optional<Warning> warning() const;

  std::string stopped_early;  ///< Why all sampling ended, if it did.

 private:
  std::map<std::string, std::set<std::string>> programs_;  ///< By the remedy.
};

}  // namespace joulemark::detail::inline stacks_folder
