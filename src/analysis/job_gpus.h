#pragma once

#include <set>

#include "analysis/analysis.h"

namespace joulemark::detail::inline analysis_folder {

/// The code of the warning that GPUs are in the total although the job may not have used them.
inline constexpr const char* gpus_assumed = "gpus-assumed";

/// Says of each GPU whether the job used it. If it used any, those that it did not use leave the
/// total, unless they were named. Otherwise only those leave whose ids are `known_unused`.
void leave_out_unused_gpus(Analysis& analysis, const std::set<std::string>& known_unused);

}  // namespace joulemark::detail::inline analysis_folder
