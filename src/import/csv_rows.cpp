#include "import/csv_rows.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail {

CsvRows::CsvRows(const Path& path, const std::vector<std::string>& required,
                 const std::string& expected)
    : path_(path), lines_(path) {
  constexpr std::size_t title_rows = 50;
  for (auto line = lines_.next(); line && lines_.number() <= title_rows; line = lines_.next()) {
    separator_ = separator_of(*line);
    split_cells(*line, separator_, cells_);
    headings_.clear();
    for (const std::string_view heading : cells_) headings_.push_back(parse_heading(heading));
    if (std::ranges::all_of(
            required, [&](const std::string& name) { return column(name) < headings_.size(); })) {
      return;
    }
  }
  throw Error(text("{} lacks the header that it needs", in_quotes(path.native())), expected);
}

std::size_t CsvRows::column(std::string_view name) const {
  return std::ranges::find(headings_, name, &Heading::name) - headings_.begin();
}

bool CsvRows::next() {
  while (const auto line = lines_.next()) {
    row_ = *line;
    // Splitting anew for each line is quadratic, so a cell's lines are bounded.
    for (int extra = 0; !split_cells(row_, separator_, cells_); ++extra) {
      const auto more = extra < 100 ? lines_.next() : std::nullopt;
      if (!more) throw refusal("is inside quotes that never close", "Double each quote in a name");
      row_.append("\n").append(*more);
    }
    const auto is_heading = [](std::string_view cell, const Heading& heading) {
      return parse_heading(cell).name == heading.name;
    };
    if (!cells_.empty() && !std::ranges::equal(cells_, headings_, is_heading)) return true;
  }
  return false;
}

Error CsvRows::refusal(const std::string& problem, const std::string& remedy) const {
  return {text("line {} of {} {}", lines_.number(), in_quotes(path_.native()), problem), remedy};
}

}  // namespace joulemark::detail
