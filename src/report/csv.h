#pragma once

#include <functional>
#include <string>

#include "base/json_fwd.h"
#include "report/samples.h"

// Every row of a table has the same columns.
namespace joulemark::detail::inline report_folder {

class CsvRow;
void add_cell(CsvRow& row, const Json& cell);

std::string devices_csv(const Report& report);
std::string regions_csv(const Report& report);
std::string functions_csv(const Report& report);

/// Writes rows of samples, with a column for each label key.
class SamplesCsv {
 public:
  explicit SamplesCsv(const Report& report);

  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string row(const SegmentRow& sample, const Labels& labels) const;

 private:
  Labels keys_;
};

/// Streams a row for each segment and each gap. A device's rows add up to its joules.
void samples_csv(const Report& report, const std::function<void(std::string_view)>& write);

}  // namespace joulemark::detail::inline report_folder
