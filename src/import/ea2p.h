#pragma once

#include "import/options.h"
#include "model/recording.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {

bool is_ea2p_header(const std::vector<Heading>& headings);
/// EA2P's energy_report.csv, with a run for each measurement and machine. Throws Error.
Recording read_ea2p(CsvRows& rows, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
