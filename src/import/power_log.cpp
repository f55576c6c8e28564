#include "import/power_log.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "import/log_devices.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t batch_size = 4096;
/// Values are kept as whole millionths.
constexpr double logged_scale = 1e-6;

Sample sample_of(Nanos time, std::uint32_t channel, std::optional<double> value,
                 double scale = logged_scale) {
  return {time, channel, value ? Outcome::ok : Outcome::failed,
          static_cast<std::int64_t>(std::clamp(value.value_or(0) / scale + 0.5, -1e18, 1e18))};
}

/// Times cut to whole seconds give several readings one time. Their mean stands for them all.
class SameTimeMean {
 public:
  void add(const Sample& sample, std::vector<Sample>& out) {
    // amd-smi gives a card's power only in the row of its first partition.
    if (count_ > 0 && sample.time == held_.time && sample.outcome != held_.outcome) {
      if (held_.outcome == Outcome::ok) return;
      sum_ = count_ = 0;
    }
    if (sample.time != held_.time) flush(out);
    held_ = sample;
    sum_ += static_cast<double>(sample.value);
    ++count_;
  }

  void flush(std::vector<Sample>& out) {
    if (count_ > 0) out.emplace_back(held_).value = std::llround(sum_ / count_);
    sum_ = count_ = 0;
  }

 private:
  Sample held_;
  double sum_ = 0;
  double count_ = 0;
};

/// Makes the cells of one series into the samples of its channel.
class SeriesReader {
 public:
  /// The log begins at `begin`. With `from_zero`, a count does too.
  SeriesReader(const EnergyColumn& column, std::uint32_t channel, const LogSource& source,
               Nanos begin, bool from_zero)
      : column_(&column),
        channel_(channel),
        source_(&source),
        before_(begin),
        from_zero_(from_zero) {}

  void take(const LogRows& rows, Nanos time, std::vector<Sample>& out, Sink& sink) {
    const std::vector<std::pair<Nanos, Nanos>>& pauses = source_->pauses;
    const bool paused = next_pause_ < pauses.size() && pauses[next_pause_].first == time;
    if (paused) ++next_pause_;
    const LoggedAmount amount = rows.amount(*column_);
    const Measure measure = column_->heading.measure;
    if (paused && measure == Measure::power) mean_.add({time - 1ns, channel_, Outcome::lost}, out);
    // Some tables have each row fill only its own columns.
    if (amount.kind == LoggedAmount::Kind::empty) return;
    if (!amount.ok() && !std::exchange(has_failed_, true))
      sink.fault({channel_, text("line {} has the power {}", rows.line_number(),
                                 in_quotes(rows.cell(column_->position)))});
    const std::optional<double> value = amount.ok() ? std::optional(amount.value) : std::nullopt;
    if (measure == Measure::power) {
      mean_.add(sample_of(time, channel_, value), out);
    } else if (measure == Measure::counter) {
      if (std::exchange(from_zero_, false)) out.push_back(sample_of(before_, channel_, 0));
      out.push_back(sample_of(time, channel_, value));
    } else {
      take_interval(time, value, paused ? rows.span().value_or(0ns) : rows.span(), out);
    }
  }

  void finish(std::vector<Sample>& out) { mean_.flush(out); }

 private:
  /// Each sample is the energy since the one before, or fails for a gap.
  void take_interval(Nanos time, std::optional<double> value, std::optional<Nanos> span,
                     std::vector<Sample>& out) {
    const Nanos start = span && time - *span > before_ + 1ms ? time - *span : before_;
    if (!std::exchange(has_begun_, true) || start > before_)
      out.push_back(sample_of(start, channel_, std::nullopt));
    const bool is_mean = column_->heading.measure == Measure::mean_power;
    carried_ += value.value_or(0) * (is_mean ? seconds(span.value_or(time - start)) : 1);
    before_ = time;
    // The next row takes along what has no time of its own.
    if (time > start)
      out.push_back(sample_of(time, channel_, value >= 0 ? std::optional(carried_) : std::nullopt));
    if (time > start || value < 0) carried_ = 0;
  }

  const EnergyColumn* column_;
  std::uint32_t channel_;
  const LogSource* source_;
  Nanos before_;
  bool from_zero_;
  SameTimeMean mean_;
  std::size_t next_pause_ = 0;
  double carried_ = 0;
  bool has_begun_ = false;
  bool has_failed_ = false;
};

class LogRun final : public Run {
 public:
  LogRun(LogFile file, const ImportOptions& options)
      : file_(std::move(file)),
        survey_(survey_log(file_, options, header_.warnings)),
        readers_(survey_.sources.size()),
        status_channels_(survey_.sources.size()) {
    const std::vector<LogDevice> devices = devices_in(file_, survey_, options.first_gpu);
    header_.interval =
        survey_.interval > 0ns ? survey_.interval : survey_.first_span.value_or(file_.interval);
    header_.wall_begin = header_.begin = survey_.begin - lead_of(devices);
    if (header_.begin == survey_.end) {
      throw Error(text("{} has only one sample in time, and one sample has no energy",
                       in_quotes(file_.path.native())),
                  file_.layout.maker == "NVIDIA" ? "Log in a loop, with nvidia-smi's -lms 100"
                                                 : "Log for longer");
    }
    header_.longest_step = survey_.longest_step;
    header_.host = options.host;
    if (survey_.order_matters) header_.date_doubt = ambiguous_dates;
    if (survey_.local) header_.utc_offset = options.utc_offset;
    if (const std::string& names = file_.layout.inferred; !names.empty()) {
      header_.warnings.push_back(
          {"columns-inferred", text("The log has no header, and was read as `nvidia-smi dmon` "
                                    "writes it: {}. --columns overrides that.",
                                    names)});
    }
    for (const LogDevice& device : devices) add(device);
  }

  std::vector<Warning> read_events(Sink& sink) const override {
    RowPlacer placer(file_);
    std::vector<std::vector<SeriesReader>> readers = readers_;
    std::vector<Sample> batch;
    for (LogRows rows(file_); rows.next();) {
      const auto [source, time] = placer.place(rows);
      if (source >= readers.size())
        throw Error(text("{} changed while it was read", in_quotes(file_.path.native())),
                    "Try again");
      for (SeriesReader& reader : readers[source]) reader.take(rows, time, batch, sink);
      if (auto channel = status_channels_[source]) {
        for (const auto& [quantity, column] : file_.layout.status) {
          batch.push_back(sample_of(time, *channel, rows.status(quantity, column),
                                    header_.channels[*channel].scale));
          ++*channel;
        }
      }
      if (batch.size() < batch_size) continue;
      sink.samples(batch);
      batch.clear();
    }
    for (auto& of_source : readers) {
      for (SeriesReader& reader : of_source) reader.finish(batch);
    }
    sink.samples(batch);
    sink.end({survey_.end});
    sink.close();
    return {};
  }

 private:
  [[nodiscard]] const EnergyColumn& column_of(LogSeries series) const {
    return file_.layout.energies[series.column];
  }

  /// Intel Power Gadget's counts start with its clock, one interval before its first row.
  [[nodiscard]] bool counts_from_zero(LogSeries series) const {
    return file_.layout.time_heading.elapsed && survey_.begin > 0ns &&
           survey_.begin <= 2 * survey_.interval &&
           contains(lower(column_of(series).title), "cumulative");
  }

  /// How much time the first row accounts for.
  [[nodiscard]] Nanos lead_of(const std::vector<LogDevice>& devices) const {
    for (const LogDevice& device : devices) {
      if (device.info.stated) return survey_.first_span.value_or(header_.interval);
      if (device.energy && counts_from_zero(*device.energy)) return survey_.begin;
    }
    return 0ns;
  }

  void add(const LogDevice& device) {
    const auto index = static_cast<std::uint32_t>(header_.devices.size());
    const auto next_channel = [this] {
      return static_cast<std::uint32_t>(header_.channels.size());
    };
    header_.devices.push_back(device.info);
    std::size_t source = 0;
    for (const auto& [quantity, series] :
         {std::pair(Quantity::power, device.power), std::pair(Quantity::energy, device.energy)}) {
      if (!series) continue;
      source = series->source;
      const EnergyColumn& column = column_of(*series);
      readers_[source].emplace_back(column, next_channel(), survey_.sources[source], header_.begin,
                                    counts_from_zero(*series));
      Channel& channel =
          header_.channels.emplace_back(Channel{.quantity = quantity,
                                                .scale = logged_scale,
                                                .source = parse_heading(column.title).name,
                                                .device = index});
      if (channel.source == "power.draw.average") channel.averaging = 1s;
    }
    if (!device.has_status || status_channels_[source]) return;
    status_channels_[source] = next_channel();
    for (const auto& [quantity, column] : file_.layout.status) {
      const bool whole = quantity == Quantity::memory || quantity == Quantity::throttle;
      header_.channels.push_back({.quantity = quantity,
                                  .scale = whole ? 1 : logged_scale,
                                  .source = column.name,
                                  .device = index});
    }
  }

  LogFile file_;
  Survey survey_;
  std::vector<std::vector<SeriesReader>> readers_;             ///< These two are by source.
  std::vector<std::optional<std::uint32_t>> status_channels_;  ///< The first of each.
};

}  // namespace

std::shared_ptr<const Run> open_power_log(const Path& path, const ImportOptions& options) {
  LogFile file{path, size_of_log(path), find_layout(path, options), options.origin,
               options.interval.value_or(0ns)};
  if (covers_interval(file.layout.energies.front().heading.measure)) file.origin += file.interval;
  return std::make_shared<LogRun>(std::move(file), options);
}

}  // namespace joulemark::detail::inline import_folder
