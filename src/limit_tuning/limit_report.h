#pragma once

#include "base/json_fwd.h"
#include "limit_tuning/limit_policy.h"
#include "report/style.h"

namespace joulemark::detail::inline limit_tuning_folder {

struct TuningReport {
  std::string gpus;
  TuningResult result;
  std::vector<Warning> warnings;
};

Json tuning_json(const TuningReport& report);
/// Without the warnings. Empty if tuning never began.
std::string tuning_text(const TuningReport& report, const Style& style);

}  // namespace joulemark::detail::inline limit_tuning_folder
