#include "import/window_log.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "import/csv_rows.h"
#include "import/timestamp.h"

namespace joulemark::detail {
namespace {

/// Undoes the guard that keeps a spreadsheet from running a name as a formula.
std::string without_guard(std::string name) {
  if (name.size() > 1 && name.front() == '\'' && contains("=+-@\t\r", name.substr(1, 1)))
    name.erase(0, 1);
  return name;
}

class WindowRun final : public Run {
 public:
  explicit WindowRun(WindowLog log) : log_(std::move(log)) {
    for (const LoggedWindow& window : log_.windows) {
      edges_.push_back(window.start);
      edges_.push_back(window.start + window.length);
    }
    std::ranges::sort(edges_);
    edges_.erase(std::ranges::unique(edges_).begin(), edges_.end());
    std::ranges::stable_sort(log_.windows, {}, &LoggedWindow::length);
    header_.wall_begin = header_.begin = edges_.empty() ? 0ns : edges_.front();
    for (const std::string& id : log_.devices) {
      header_.channels.push_back({.scale = 1e-6,
                                  .source = "window log",
                                  .device = static_cast<std::uint32_t>(header_.devices.size())});
      header_.devices.push_back({.id = id, .name = "GPU", .sensor = "window log"});
    }
  }

  [[nodiscard]] const Header& header() const override { return header_; }

  std::vector<Warning> replay(Sink& sink) const override {
    for (std::uint32_t device = 0; device < log_.devices.size() && !edges_.empty(); ++device) {
      const std::vector<std::optional<Joules>> parts = between_edges(device);
      std::vector<Sample> samples;
      std::int64_t count = 0;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const std::optional<Joules> part = parts[i];
        if (!part) samples.push_back({edges_[i], device, Outcome::lost});
        if (!part) continue;
        samples.push_back({edges_[i], device, Outcome::ok, count});
        count += std::max(1LL, std::llround(part->value * 1e6));
        samples.push_back({edges_[i + 1], device, Outcome::ok, count});
      }
      sink.samples(samples);
    }
    sink.end({edges_.empty() ? 0ns : edges_.back()});
    sink.close();
    return {};
  }

  void read_marks(const Extent& /*extent*/, Marks& marks) const override {
    const std::uint32_t track = marks.track_id(0, 0, 0);
    for (const LoggedWindow& window : log_.windows) {
      marks.spans.push_back(
          {window.start, window.start + window.length, marks.name_id(window.name), track});
    }
  }

 private:
  /// The energy from each edge to the next, where any window tells of it.
  [[nodiscard]] std::vector<std::optional<Joules>> between_edges(std::size_t device) const {
    std::vector<std::optional<Joules>> parts(edges_.size() - 1);
    for (const LoggedWindow& window : log_.windows) {
      const std::optional<Joules> whole = window.joules[device];
      if (!whole) continue;
      const std::size_t first = std::ranges::lower_bound(edges_, window.start) - edges_.begin();
      const std::size_t last =
          std::ranges::lower_bound(edges_, window.start + window.length) - edges_.begin();
      Joules left = *whole;
      Seconds free{};
      for (std::size_t i = first; i < last; ++i) {
        left = left - parts[i].value_or(Joules{});
        if (!parts[i]) free += edges_[i + 1] - edges_[i];
      }
      for (std::size_t i = first; i < last; ++i) {
        if (!parts[i])
          parts[i] = std::max(left, Joules{}) * (Seconds(edges_[i + 1] - edges_[i]) / free);
      }
    }
    return parts;
  }

  WindowLog log_;
  std::vector<Nanos> edges_;
  Header header_;
};

}  // namespace

WindowLog read_window_log(const Path& path) {
  constexpr const char* expected =
      "A window log starts with start_time,window_name,elapsed_time,gpu0_energy";
  CsvRows rows(path, {"start.time", "window.name", "elapsed.time"}, expected);
  WindowLog log;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < rows.headings().size(); ++column) {
    const std::string& name = rows.headings()[column].name;
    if (const auto index = number_after(name.substr(0, name.find(".energy")), "gpu")) {
      log.devices.push_back(text("gpu:{}", *index));
      columns.push_back(column);
    }
  }
  const std::size_t name_column = rows.column("window.name");
  while (rows.next()) {
    // Zeus does not quote names, so surplus cells are commas in the name.
    const std::size_t surplus =
        std::max(rows.cells().size(), rows.headings().size()) - rows.headings().size();
    const auto cell = [&](std::size_t column) {
      return rows.cell(column + (column > name_column ? surplus : 0));
    };
    const std::string_view last = rows.cell(name_column + surplus);
    const std::string_view name =
        surplus == 0 ? last : std::string_view(cell(name_column).begin(), last.end());
    const auto start = parse_timestamp(cell(rows.column("start.time")), DateOrder::month_first);
    const auto length = parse_timestamp(cell(rows.column("elapsed.time")), DateOrder::month_first);
    if (!start || !length || length->time > 1000 * 24h ||
        start->time + length->time > latest_time) {
      throw rows.refusal("lacks a start time or an elapsed time in seconds", expected);
    }
    LoggedWindow& window = log.windows.emplace_back(
        LoggedWindow{without_guard(cell_text(name)), start->time, length->time});
    for (const std::size_t column : columns) {
      const auto figure = parse_figure(cell(column));
      if (!cell(column).empty() && (!figure || figure->value < 0 || figure->value > 1e11 ||
                                    (!figure->unit.empty() && figure->unit != "J") ||
                                    (figure->maybe_thousands && rows.separator() != ';'))) {
        throw rows.refusal(text("has {} in place of joules", in_quotes(cell(column))),
                           "Give a plain number, or leave the cell empty");
      }
      window.joules.push_back(figure ? std::optional(Joules{figure->value}) : std::nullopt);
    }
  }
  return log;
}

std::shared_ptr<const Run> as_run(WindowLog log) {
  return std::make_shared<WindowRun>(std::move(log));
}

}  // namespace joulemark::detail
