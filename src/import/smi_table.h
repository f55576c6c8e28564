#pragma once

#include <array>

#include "textio/cells.h"

namespace joulemark::detail::inline import_folder {

/// Turns the tables that plain `nvidia-smi` draws into rows, one for each GPU in each table.
class SmiTable {
 public:
  /// Of the rows' cells.
  static constexpr std::array<std::string_view, 8> headings{
      "timestamp",   "index",           "name",       "temperature.gpu",
      "memory.used", "utilization.gpu", "power.draw", "power.limit"};

  /// Takes the file's next line. If that completes a row, fills `cells`, which are valid until the
  /// next call, and returns true.
  bool take(std::string_view line, Cells& cells);

 private:
  std::string date_;
  std::string index_;
  std::string name_;
  bool expects_readings_ = false;  ///< The line before named a GPU.
  Cells boxes_;
  Cells words_;
};

}  // namespace joulemark::detail::inline import_folder
