#pragma once

#include "base/json_fwd.h"
#include "optimize/noisy_search.h"
#include "report/style.h"

namespace joulemark::detail::inline setting_tuning_folder {

struct TuningReport {
  Knob knob = Knob::limit;
  std::string gpus;
  double highest = 0;  ///< The setting. Zero if tuning never began.
  Standing standing;
  std::vector<Warning> warnings;
};

Json tuning_json(const TuningReport& report);
/// Without the warnings. Empty if tuning never began.
std::string tuning_text(const TuningReport& report, const Style& style);

}  // namespace joulemark::detail::inline setting_tuning_folder
