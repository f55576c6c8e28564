#pragma once

#include <functional>
#include <string>

#include "analysis/profile.h"

// Every row of a table has the same columns, and an unknown figure is an empty cell. Text that a
// spreadsheet would run as a formula gets a leading apostrophe.
namespace joulemark::detail {

std::string devices_csv(const Report& report);

/// One device over a stretch of time.
struct SampleRow {
  const DeviceReport& device;
  const Status& status;
  Seconds start;
  Seconds length;
  std::optional<Method> method;  ///< This and `joules` are empty for a gap.
  std::optional<Joules> joules;
};

/// Writes rows of samples, with a column for each label key.
class SamplesCsv {
 public:
  explicit SamplesCsv(const Report& report);

  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string row(const SampleRow& sample, const Labels& labels) const;

 private:
  Labels keys_;
};

/// Streams a row for each segment and each gap. A device's rows add up to its joules.
void samples_csv(const Profile& profile, const std::function<void(std::string_view)>& write);

}  // namespace joulemark::detail
