#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/log_layout.h"
#include "textio/cells.h"

namespace joulemark::detail::inline import_folder {

using Titles = std::vector<std::string>;

/// Finds columns by their names. Each list of names is in order of preference.
class Headings {
 public:
  explicit Headings(const Titles& titles);
  [[nodiscard]] std::optional<LogColumn> first(std::string_view names) const;
  [[nodiscard]] std::optional<std::size_t> position(std::string_view names) const;

 private:
  std::vector<Heading> headings_;
};

std::vector<EnergyColumn> energy_columns(const Titles& titles);
bool is_time(std::string_view cell);
/// Finds what the columns beside `layout.energies` are for. `rows` are the first that have
/// readings.
void assign_columns(const Titles& titles, const std::vector<Titles>& rows, LogLayout& layout);

}  // namespace joulemark::detail::inline import_folder
