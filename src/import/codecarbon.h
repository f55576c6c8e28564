#pragma once

#include "import/options.h"
#include "model/recording.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {

bool is_codecarbon_header(const std::vector<Heading>& headings);
/// CodeCarbon's emissions.csv or its file of tasks, with a run for each of its runs or tasks. The
/// energy is the devices' own, without the PUE. Throws Error.
Recording read_codecarbon(CsvRows& rows, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
