#include "textio/csv_rows.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline textio_folder {

CsvRows::CsvRows(const Path& path, const std::vector<std::string>& required,
                 const std::string& expected)
    : CsvRows(path) {
  if (find_header(having(required))) return;
  throw Error(text("{} lacks the header that it needs", in_quotes(path.native())), expected);
}

std::optional<CsvRows> CsvRows::find(const Path& path, const Signature& fits) {
  CsvRows rows(path);
  return rows.find_header(fits) ? std::optional(std::move(rows)) : std::nullopt;
}

CsvRows::Signature CsvRows::having(std::vector<std::string> names) {
  return [names = std::move(names)](const std::vector<Heading>& headings) {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return std::ranges::count(headings, name, &Heading::name) > 0;
    });
  };
}

bool CsvRows::find_header(const Signature& fits) {
  constexpr std::size_t title_rows = 50;
  for (auto line = lines_.next(); line && lines_.number() <= title_rows; line = lines_.next()) {
    separator_ = separator_of(*line);
    split_cells(*line, separator_, cells_);
    headings_.clear();
    for (const std::string_view heading : cells_) headings_.push_back(parse_heading(heading));
    if (!fits(headings_)) continue;
    for (const std::string_view heading : cells_) titles_.push_back(cell_text(heading));
    header_width_ = width_of(*line);
    cells_.clear();
    return true;
  }
  return false;
}

std::optional<double> CsvRows::amount(std::string_view content, std::string_view what,
                                      double most) const {
  if (content.empty()) return std::nullopt;
  const auto number = parse_cell_number(content);
  if (!number || number->value < 0 || number->value > most || !number->unit.empty()) {
    throw refusal(text("has {} in place of {}", in_quotes(content), what),
                  "Give a plain number, or remove the row");
  }
  if (number->maybe_thousands && separator_ != ';') {
    throw refusal(
        text("has {}, in which the comma may mark decimals or thousands", in_quotes(content)),
        "Save the file with decimal points and without grouping");
  }
  return number->value;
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
    if (cells_.empty() || std::ranges::equal(cells_, headings_, is_heading)) continue;
    cut_ = seems_cut() && skips_cut_row_;
    return !cut_;
  }
  return false;
}

bool CsvRows::next_fitting(const std::string& remedy) {
  if (!next()) return false;
  if (cells_.size() > headings_.size()) throw refusal("has more cells than the header", remedy);
  return true;
}

std::size_t CsvRows::width_of(std::string_view row) const {
  row = row.substr(0, row.find_last_not_of(' ') + 1);
  return cells_.size() + row.size() - (row.find_last_not_of(separator_) + 1);
}

/// A program that was stopped can leave "30" where "3000.5" was meant.
bool CsvRows::seems_cut() {
  const std::size_t before = std::exchange(width_, width_of(row_));
  const bool whole = parse_integer(cells_.back()).has_value();
  const bool had_decimals =
      std::exchange(ended_in_decimals_, !whole && parse_cell_number(cells_.back()));
  return !lines_.terminated() &&
         (width_ < before || (whole && had_decimals && width_ == cells_.size()));
}

std::vector<Warning> CsvRows::damage() const {
  if (!cut_) return {};
  return {{"rows-skipped", text("The last row of {} seems cut short, and was skipped. If it is "
                                "whole, end it with a line break.",
                                in_quotes(path_.native()))}};
}

std::optional<DateOrder> CsvRows::date_order(std::string_view name) const {
  CsvRows rows(path_, {std::string(name)}, "Try again");
  bool matters = false;
  while (rows.next()) {
    const auto month_first = parse_date_or_time(rows.cell(name), DateOrder::month_first);
    const auto day_first = parse_date_or_time(rows.cell(name), DateOrder::day_first);
    if (month_first.has_value() != day_first.has_value())
      return month_first ? DateOrder::month_first : DateOrder::day_first;
    matters = matters || (month_first && day_first && month_first->time != day_first->time);
  }
  return matters ? std::nullopt : std::optional(DateOrder::month_first);
}

Timestamp CsvRows::time(std::string_view name, DateOrder order) const {
  if (const auto moment = parse_date_or_time(cell(name), order)) return *moment;
  throw refusal(text("has {} in place of a date and time", in_quotes(cell(name))),
                "Correct it, or remove the row");
}

Error CsvRows::refusal(const std::string& problem, const std::string& remedy) const {
  return {text("line {} of {} {}", lines_.number(), in_quotes(path_.native()), problem), remedy};
}

}  // namespace joulemark::detail::inline textio_folder
