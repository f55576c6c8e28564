#include "import/log_rows.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline import_folder {

LogRows::LogRows(const LogFile& file)
    : file_(file),
      lines_(file.path, file.size),
      format_(file.layout.format ? file.layout.format->make() : nullptr),
      skipped_(file.reversed.skipped),
      first_problem_(file.reversed.first_problem) {}

bool LogRows::take(Fields fields) {
  if (fields.empty() || !file_.layout.format) return false;
  fields_ = std::move(fields);
  cells_.clear();
  for (const std::string& title : file_.layout.format->titles) {
    const auto field = std::ranges::find(fields_, title, &Fields::value_type::first);
    cells_.push_back(field == fields_.end() ? std::string_view() : field->second);
  }
  return true;
}

bool LogRows::has_figure() const {
  return std::ranges::any_of(file_.layout.energies, [this](const EnergyColumn& column) {
    return parse_cell_number(cell(column.position)).has_value();
  });
}

/// Whether this header has what is read where the first one has it.
bool LogRows::keeps_columns() const {
  const LogLayout& layout = file_.layout;
  const auto keeps = [&](std::optional<std::size_t> position) {
    return !position || cell_text(cell(position)) == layout.headings[*position];
  };
  return cells_.size() <= layout.width && keeps(layout.time) && keeps(layout.identity) &&
         std::ranges::all_of(layout.energies, keeps, &EnergyColumn::position);
}

bool LogRows::split(std::string_view line) {
  const LogLayout& layout = file_.layout;
  if (lines_.number() == layout.header_line) {
    last_header_ = lines_.number();
    return false;
  }
  const std::string_view content = uncommented(line);
  split_cells(content, layout.separator, cells_);
  if (cells_.empty()) return false;
  // Above the header are titles, or readings if the file's beginning was cut off.
  if (lines_.number() < layout.header_line) {
    return !layout.headings.empty() && content.size() == line.size() &&
           cells_.size() == layout.width && has_figure() && (layout.time || layout.identity) &&
           problem().empty();
  }
  if (const std::size_t named =
          layout.headings.size() > 1 && layout.headings.front().empty() ? 1 : 0;
      !layout.headings.empty() && cell(named) == layout.headings[named]) {
    last_header_ = lines_.number();
    if (keeps_columns() || !lines_.terminated()) return false;
    throw Error(text("line {} of {} is a header with other columns", lines_.number(),
                     in_quotes(file_.path.native())),
                "Split the file there, and report on the parts");
  }
  // Units follow some headers, and HWiNFO's last one is followed by the sensors' names.
  if (lines_.number() == last_header_ + 1 && last_header_ > 0 && !has_figure() && !read_time())
    return false;
  // Intel Power Gadget ends with totals, and so do people's spreadsheets.
  if (cells_.size() <= 2 && contains(cells_.front(), " = ")) return false;
  if (cells_.front().size() <= 7 && layout.identity != 0U && is_summary(cells_.front()))
    return false;
  if (layout.identity_is_index && is_summary(cell(layout.identity))) return false;
  // turbostat names the sum of its packages so.
  if (layout.identity_is_label && cell(layout.identity) == "-") return false;
  return content.size() == line.size() && !cells_.front().starts_with('#');
}

void LogRows::skip(const std::string& why) {
  if (skipped_++ == 0) first_problem_ = text("line {} {}", line_number_, why);
}

bool LogRows::accept() {
  const std::string why = problem();
  if (why.empty()) {
    previous_figure_ = cell(file_.layout.energies.back().position);
  } else {
    skip(why);
  }
  return why.empty();
}

bool LogRows::next() {
  const auto& reversed = file_.reversed.lines;
  while (next_reversed_ < reversed.size()) {
    std::tie(line_, line_number_) = reversed[next_reversed_++];
    split_cells(line_, file_.layout.separator, cells_);
    if (accept()) return true;
  }
  if (!reversed.empty()) return false;
  while (const auto line = lines_.next()) {
    line_ = *line;
    line_number_ = lines_.number();
    if ((format_ ? take(format_->take(line_)) : split(line_)) && accept()) return true;
    if (format_ && format_->was_damaged()) skip("is damaged");
  }
  return format_ && take(format_->end()) && accept();
}

std::string LogRows::problem() {
  const LogLayout& layout = file_.layout;
  const bool short_row =
      cells_.size() < layout.width && (!lines_.terminated() || layout.separator == ' ' ||
                                       (layout.identity && cell(layout.identity).empty()) ||
                                       cells_.size() < layout.energies.front().position);
  if (cells_.size() > layout.width || short_row) {
    return text("has {} cells in place of {}{}", cells_.size(), layout.width,
                cells_.size() > layout.width && layout.separator == ','
                    ? ", as if from a decimal comma"
                    : "");
  }
  // pandas writes whole numbers like this in a column that has empty cells.
  if (layout.identity && layout.identity_is_index && cell(layout.identity).ends_with(".0"))
    cells_[*layout.identity].remove_suffix(2);
  if (const std::string_view index = cell(layout.identity);
      layout.identity_is_index && (index.size() != 1 || index[0] < '0' || index[0] > '9') &&
      !number_after(index, "") && consumer_of(index).kind != "gpu") {
    return text("has {} in place of a GPU's index", in_quotes(index));
  }
  if (!lines_.terminated() && !format_ && is_cut_inside_figure()) return "is cut short";
  if (!layout.time || read_time()) return "";
  return text("has {} in place of a date and time", in_quotes(cell(layout.time)));
}

bool LogRows::has_bare_time() const {
  const std::string_view words = cell(file_.layout.time);
  return !file_.layout.time_heading.unit && !words.empty() && !contains(words, ":") && !time_.local;
}

bool LogRows::read_time() {
  std::string_view words = cell(file_.layout.time);
  if (words.empty()) return false;
  if (file_.layout.date)
    words = date_and_time_.assign(cell(file_.layout.date)).append(" ").append(words);
  if (const auto time =
          time_of_day_ ? std::nullopt
                       : parse_date_or_time(words, file_.order, file_.layout.time_heading.unit)) {
    time_ = *time;
    return true;
  }
  const auto clock = time_of_day_ || time_.time == 0ns ? parse_time_of_day(words) : std::nullopt;
  if (!clock) return false;
  const Nanos step = *clock - time_of_day_.value_or(*clock);
  const Nanos turn = std::ranges::count(words, ':') == 1 ? 1h : 24h;
  time_.time =
      std::clamp(time_.time + step + (step < -turn / 2 ? turn : 0h), -latest_time, latest_time);
  time_of_day_ = clock;
  return true;
}

/// A log that was stopped by a signal can end in "36" where "361.20 W" was meant.
bool LogRows::is_cut_inside_figure() const {
  if (file_.layout.energies.back().position + 1 != cells_.size()) return false;
  const auto is_whole = [](std::string_view figure) { return parse_integer(figure).has_value(); };
  return is_whole(cells_.back()) &&
         (!is_whole(previous_figure_) || cells_.back().size() < previous_figure_.size());
}

std::optional<Watts> LogRows::limit() const {
  const auto& column = file_.layout.limit;
  const auto number = column ? parse_cell_number(cell(column->position)) : std::nullopt;
  if (!number || number->maybe_thousands || number->value <= 0) return std::nullopt;
  const std::string_view unit = number->unit.empty() ? column->unit : number->unit;
  const auto scale = unit.empty() || unit == "W" ? 1 : unit_scale(unit, false);
  return scale ? std::optional(Watts{number->value * *scale}) : std::nullopt;
}

std::optional<Nanos> LogRows::span() const {
  const auto length = file_.layout.span ? parse_number(cell(file_.layout.span)) : std::nullopt;
  return length > 0 && length < 1e8 ? std::optional(nanos(Seconds(length.value_or(0))))
                                    : std::nullopt;
}

LoggedAmount LogRows::amount(const EnergyColumn& column) const {
  using enum LoggedAmount::Kind;
  const std::string_view content = cell(column.position);
  const auto number = parse_cell_number(content);
  if (!number) return {content.empty() && !format_ ? empty : missing};
  if (number->maybe_thousands && file_.layout.separator != ';') return {ambiguous};
  // Among decimal commas, "50.000" may be fifty thousand.
  if (file_.layout.decimal_comma && !contains(content, ",") &&
      content.find('.') + 4 + number->unit.size() == content.size() && number->value >= 1)
    return {ambiguous};
  const EnergyHeading& heading = column.heading;
  if (number->unit.empty())
    return {heading.scale ? stated : bare, number->value * heading.scale.value_or(1)};
  const bool energy = is_energy(heading.measure);
  const auto scale = number->unit == "W" && !energy ? 1 : unit_scale(number->unit, energy);
  return {scale ? stated : other_unit, number->value * scale.value_or(0)};
}

std::optional<double> LogRows::status(Quantity quantity, const LogColumn& column) const {
  const std::string_view content = cell(column.position);
  if (quantity == Quantity::throttle) {
    const auto bits = parse_integer(content, 16);
    return bits ? std::optional(static_cast<double>(*bits)) : std::nullopt;
  }
  const auto number = parse_cell_number(content);
  if (!number) return std::nullopt;
  // nvidia-smi gives these as whole numbers.
  const double value = number->value * (number->maybe_thousands ? 1000 : 1);
  if (quantity != Quantity::memory) return value;
  const std::string_view unit = number->unit.empty() ? column.unit : number->unit;
  return value * (unit.starts_with('G') || unit.starts_with('g') ? 0x1p30 : 0x1p20);
}

}  // namespace joulemark::detail::inline import_folder
