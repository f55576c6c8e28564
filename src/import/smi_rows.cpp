#include "import/smi_rows.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// The unit as a multiple of the quantity's own; nothing if it is no unit of that quantity.
std::optional<double> unit_factor(Quantity quantity, std::string_view unit) {
  if (quantity == Quantity::power) {
    if (unit.empty() || unit == "W") return 1;
    const std::string name = lower(unit);
    if (name == "w" || name == "watt" || name == "watts") return 1;
    if (name == "mw") return 1e-3;
    if (name == "kw") return 1e3;
    return std::nullopt;
  }
  if (quantity == Quantity::memory)
    return unit.starts_with('G') || unit.starts_with('g') ? 0x1p30 : 0x1p20;
  return 1;
}

}  // namespace

bool SmiRows::split(std::string_view line) {
  const SmiLayout& layout = file_.layout;
  if (layout.drawn) return table_.take(line, cells_);
  if (lines_.number() == layout.header_line) return false;
  const std::string_view content = uncommented(line);
  split_cells(content, layout.separator, cells_);
  if (cells_.empty()) return false;
  // Above the header are titles, or readings if the file's beginning was cut off.
  if (lines_.number() < layout.header_line) {
    return !layout.headings.empty() && content.size() == line.size() &&
           cells_.size() == layout.width &&
           parse_cell_number(cell(layout.quantities.front().second.position)) &&
           (layout.time || layout.identity) && problem().empty();
  }
  if (!layout.headings.empty() && cells_.front() == layout.headings.front()) {
    if (std::ranges::equal(cells_, layout.headings) || !lines_.terminated()) return false;
    throw Error(text("line {} of {} is a header with other columns", lines_.number(),
                     in_quotes(file_.path.native())),
                "Split the file there, and report on the parts");
  }
  return content.size() == line.size() && !cells_.front().starts_with('#');
}

bool SmiRows::next() {
  const SmiLayout& layout = file_.layout;
  while (const auto line = lines_.next()) {
    if (!split(*line)) continue;
    const std::string why = problem();
    if (why.empty()) {
      previous_power_ = cell(layout.quantities.front().second.position);
      return true;
    }
    if (skipped_++ == 0) first_problem_ = text("line {} {}", lines_.number(), why);
  }
  return false;
}

std::string SmiRows::problem() {
  const SmiLayout& layout = file_.layout;
  const bool short_row =
      cells_.size() < layout.width && (!lines_.terminated() || layout.separator == ' ' ||
                                       (layout.identity && cell(layout.identity).empty()) ||
                                       cells_.size() < layout.quantities.front().second.position);
  if (cells_.size() > layout.width || short_row) {
    return text("has {} cells in place of {}", cells_.size(), layout.width);
  }
  // pandas writes whole numbers like this in a column that has empty cells.
  if (layout.identity && layout.identity_is_index && cell(layout.identity).ends_with(".0"))
    cells_[*layout.identity].remove_suffix(2);
  if (const std::string_view index = cell(layout.identity);
      layout.identity_is_index && !number_after(index, "") && !lower(index).starts_with("gpu")) {
    return text("has {} in place of a GPU's index", in_quotes(index));
  }
  if (cut_inside_power()) return "is cut short";
  if (!layout.time || read_time()) return "";
  return text("has {} in place of a date and time", in_quotes(cell(layout.time)));
}

bool SmiRows::read_time() {
  std::string_view words = cell(file_.layout.time);
  if (file_.layout.date)
    words = date_and_time_.assign(cell(file_.layout.date)).append(" ").append(words);
  if (const auto time = time_of_day_ ? std::nullopt : parse_timestamp(words, file_.order)) {
    time_ = *time;
    // The size of a Unix time tells its unit already.
    if (const auto unit = file_.layout.time_unit;
        unit && *unit != 1s && time_.time < 1'000'000'000s)
      time_.time = std::min(
          nanos(std::min(Seconds(*unit) * seconds(time_.time), Seconds(latest_time))), latest_time);
    return true;
  }
  const auto clock = time_of_day_ || time_.time == 0ns ? parse_time_of_day(words) : std::nullopt;
  if (!clock) return false;
  const Nanos step = *clock - time_of_day_.value_or(*clock);
  time_.time = std::clamp(time_.time + step + (step < -12h ? 24h : 0h), -latest_time, latest_time);
  time_of_day_ = clock;
  return true;
}

/// A log that was stopped by a signal can end in "36" where "361.20 W" was meant.
bool SmiRows::cut_inside_power() const {
  const std::size_t position = file_.layout.quantities.front().second.position;
  if (lines_.terminated() || position + 1 != cells_.size()) return false;
  const auto is_whole = [](std::string_view power) { return parse_integer(power).has_value(); };
  return is_whole(cells_.back()) &&
         (!is_whole(previous_power_) || cells_.back().size() < previous_power_.size());
}

std::string_view SmiRows::cell(std::optional<std::size_t> position) const {
  return position && *position < cells_.size() ? cells_[*position] : std::string_view();
}

std::optional<Watts> SmiRows::limit() const {
  const auto& column = file_.layout.limit;
  const auto number = column ? parse_cell_number(cell(column->position)) : std::nullopt;
  if (!number || number->maybe_thousands || number->value <= 0) return std::nullopt;
  const auto factor =
      unit_factor(Quantity::power, number->unit.empty() ? column->unit : number->unit);
  return factor ? std::optional(Watts{number->value * *factor}) : std::nullopt;
}

std::optional<double> SmiRows::value(Quantity quantity, const SmiColumn& column) const {
  const std::string_view content = cell(column.position);
  if (quantity == Quantity::throttle) {
    const auto bits = parse_integer(content, 16);
    return bits ? std::optional(static_cast<double>(*bits)) : std::nullopt;
  }
  const auto number = parse_cell_number(content);
  if (!number) return std::nullopt;
  const std::string_view unit = number->unit.empty() ? column.unit : number->unit;
  const auto factor = unit_factor(quantity, unit);
  if (factor && !number->maybe_thousands) return number->value * *factor;
  const auto refusal = [&](std::string_view why, const char* remedy) {
    return Error(text("line {} of {} has the power {}, {}", lines_.number(),
                      in_quotes(file_.path.native()), in_quotes(content), why),
                 remedy);
  };
  if (!factor) {
    throw refusal(text("in {}, which is not W, mW or kW", in_quotes(unit)),
                  "Check the header, or the order of --columns");
  }
  // nvidia-smi gives every other quantity as a whole number.
  if (quantity != Quantity::power) return number->value * 1000 * *factor;
  if (file_.layout.separator == ';') return number->value * *factor;
  throw refusal("in which the comma may mark decimals or thousands",
                "Save the file with decimal points and without grouping");
}

}  // namespace joulemark::detail::inline import_folder
