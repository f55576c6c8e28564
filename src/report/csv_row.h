#pragma once

#include "base/text.h"
#include "model/device.h"

namespace joulemark::detail::inline report_folder {

/// Builds one row. An unknown figure is an empty cell. Text that a spreadsheet would run as a
/// formula gets a leading apostrophe.
class CsvRow {
 public:
  CsvRow& operator<<(std::string_view words) {
    const bool formula = !words.empty() && contains("=+-@\t\r", words.substr(0, 1)) &&
                         !parse_number(words.substr(words.front() == '+' ? 1 : 0));
    const bool quote = words.find_first_of(",\"\r\n") != std::string_view::npos;
    if (quote) line_ += '"';
    if (formula) line_ += '\'';
    for (const char c : valid_utf8(words)) line_.append(c == '"' ? 2 : 1, c);
    line_ += quote ? "\"," : ",";
    return *this;
  }

  CsvRow& operator<<(std::optional<double> number) {
    line_ += number ? text("{:.12g},", *number) : ",";
    return *this;
  }

  template <class Unit>
  CsvRow& operator<<(std::optional<Amount<Unit>> amount) {
    return *this << (amount ? std::optional(amount->value) : std::nullopt);
  }

  CsvRow& operator<<(std::optional<Seconds> time) {
    return *this << (time ? std::optional(time->count()) : std::nullopt);
  }

  CsvRow& operator<<(std::optional<Method> method) {
    return *this << (method ? name_of(*method) : "");
  }

  CsvRow& flag(bool value) { return *this << (value ? "true" : "false"); }

  /// Ends the row with a cell for each of `keys`.
  std::string finish(const Labels& keys, const Labels& labels) {
    for (const auto& entry : keys) {
      const auto label = labels.find(entry.first);
      *this << (label == labels.end() ? std::string_view() : label->second);
    }
    line_.back() = '\n';
    return std::move(line_);
  }

 private:
  std::string line_;
};

}  // namespace joulemark::detail::inline report_folder
