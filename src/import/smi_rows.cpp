#include "import/smi_rows.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {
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
  if (quantity == Quantity::memory) return lower(unit).starts_with('g') ? 0x1p30 : 0x1p20;
  return 1;
}

}  // namespace

bool SmiRows::next() {
  const SmiLayout& layout = file_.layout;
  while (const auto line = lines_.next()) {
    if (lines_.number() <= layout.header_line) continue;
    split_cells(*line, layout.separator, cells_);
    if (cells_.empty() || cells_.front().starts_with('#')) continue;
    if (!layout.headings.empty() && cells_.front() == layout.headings.front()) {
      if (std::ranges::equal(cells_, layout.headings) || !lines_.terminated()) continue;
      throw Error(text("line {} of {} is a header with other columns", lines_.number(),
                       in_quotes(file_.path.native())),
                  "Split the file there, and report on the parts");
    }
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
      cells_.size() < layout.width &&
      (!lines_.terminated() || (layout.identity && cell(layout.identity).empty()) ||
       cells_.size() < layout.quantities.front().second.position);
  if (cells_.size() > layout.width || short_row) {
    return text("has {} cells in place of {}", cells_.size(), layout.width);
  }
  if (const std::string_view index = cell(layout.identity);
      layout.identity_is_index && !number_after(index, "") && !lower(index).starts_with("gpu")) {
    return text("has {} in place of a GPU's index", in_quotes(index));
  }
  if (cut_inside_power()) return "is cut short";
  if (!layout.time) return "";
  const auto time = parse_timestamp(cell(layout.time), file_.order);
  if (!time) return text("has {} in place of a date and time", in_quotes(cell(layout.time)));
  time_ = *time;
  return "";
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

std::optional<double> SmiRows::value(Quantity quantity, const SmiColumn& column) const {
  const std::string_view content = cell(column.position);
  if (quantity == Quantity::throttle) {
    const auto bits = parse_integer(content, 16);
    return bits ? std::optional(static_cast<double>(*bits)) : std::nullopt;
  }
  const auto figure = parse_figure(content);
  if (!figure) return std::nullopt;
  const std::string_view unit = figure->unit.empty() ? column.unit : figure->unit;
  const auto factor = unit_factor(quantity, unit);
  const auto refusal = [&](std::string_view why, const char* remedy) {
    return Error(text("line {} of {} has the power {}, {}", lines_.number(),
                      in_quotes(file_.path.native()), in_quotes(content), why),
                 remedy);
  };
  if (!factor) {
    throw refusal(text("in {}, which is not W, mW or kW", in_quotes(unit)),
                  "Check the header, or the order of --columns");
  }
  if (!figure->maybe_thousands) return figure->value * *factor;
  // nvidia-smi gives every other quantity as a whole number.
  if (quantity != Quantity::power) return figure->value * 1000 * *factor;
  if (file_.layout.separator == ';') return figure->value * *factor;
  throw refusal("in which the comma may mark decimals or thousands",
                "Save the file with decimal points and without grouping");
}

}  // namespace joulemark::detail
