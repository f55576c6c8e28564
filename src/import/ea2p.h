#pragma once

#include "import/csv_rows.h"
#include "import/options.h"
#include "model/recording.h"

namespace joulemark::detail {

bool is_ea2p_header(const std::vector<Heading>& headings);
/// EA2P's energy_report.csv, with a run for each measurement and machine. Throws Error.
Recording read_ea2p(CsvRows& rows, const ImportOptions& options);

}  // namespace joulemark::detail
