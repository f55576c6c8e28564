#pragma once

#include "import/options.h"
#include "model/recording.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {

bool is_gatorch_header(const std::vector<Heading>& headings);
/// GATorch's CSV, as a run without times in which each pass of the model contains its layers.
/// Throws Error.
Recording read_gatorch(CsvRows& rows, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
