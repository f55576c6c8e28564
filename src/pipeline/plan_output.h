#pragma once

#include "base/json_fwd.h"
#include "pipeline/planner.h"
#include "report/style.h"

namespace joulemark::detail::inline pipeline_folder {

Json plan_json(const PipelinePlan& plan);
std::string plan_text(const PipelinePlan& plan, const Style& style);

}  // namespace joulemark::detail::inline pipeline_folder
