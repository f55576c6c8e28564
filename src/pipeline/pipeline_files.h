#pragma once

#include "base/file.h"
#include "pipeline/pipeline.h"

// These throw Error, naming the row at fault.
namespace joulemark::detail::inline pipeline_folder {

/// A CSV of stage, instruction, frequency, time and energy.
PipelineProfile read_pipeline_profile(const Path& path);
/// A CSV of gpu, stage, instruction and microbatch, with each GPU's rows in order.
Schedule read_schedule(const Path& path);

}  // namespace joulemark::detail::inline pipeline_folder
