#include "report/csv.h"

#include "analysis/curve_replay.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

class CsvRow {
 public:
  CsvRow& operator<<(std::string_view words) {
    const bool formula = !words.empty() && contains("=+-@\t\r", words.substr(0, 1)) &&
                         !parse_number(words.substr(words.front() == '+' ? 1 : 0));
    const bool quote = words.find_first_of(",\"\r\n") != std::string_view::npos;
    if (quote) line_ += '"';
    if (formula) line_ += '\'';
    for (const char c : words) line_.append(c == '"' ? 2 : 1, c);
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

std::string header_line(std::string_view columns, const Labels& keys) {
  CsvRow row;
  for (const std::string& column : split(columns, ',')) row << column;
  for (const auto& entry : keys) row << "label." + entry.first;
  return row.finish({}, {});
}

}  // namespace

std::string devices_csv(const Report& report) {
  std::string out = header_line(
      "device,host,name,uuid,method,in_total,shared,seconds,gap_seconds,joules,mean_watts,"
      "low_joules,high_joules,mean_utilization_percent,peak_memory_bytes,"
      "peak_temperature_celsius,mean_clock_mhz,throttled_seconds",
      report.labels);
  for (const DeviceReport& device : report.devices) {
    CsvRow row;
    row << device.id << device.host << device.name << device.uuid << device.method;
    row.flag(device.in_total).flag(device.shared);
    const auto& band = device.band;
    row << report.seconds << device.gap << device.joules << device.mean_watts
        << (band ? std::optional(band->low) : std::nullopt)
        << (band ? std::optional(band->high) : std::nullopt) << device.mean_utilization_percent
        << device.peak_memory_bytes << device.peak_temperature_celsius << device.mean_clock_mhz
        << device.throttled;
    out += row.finish(report.labels, report.labels);
  }
  return out;
}

SamplesCsv::SamplesCsv(const Report& report) {
  for (const RunReport& run : report.runs) keys_.insert(run.labels.begin(), run.labels.end());
}

std::string SamplesCsv::header() const {
  return header_line(
      "start_seconds,seconds,device,method,in_total,joules,watts,low_joules,high_joules,"
      "utilization_percent,memory_bytes,temperature_celsius,clock_mhz,memory_clock_mhz,throttled",
      keys_);
}

std::string SamplesCsv::row(const SampleRow& sample, const Labels& labels) const {
  const DeviceReport& device = sample.device;
  std::optional<Watts> watts;
  std::optional<Joules> low;
  std::optional<Joules> high;
  if (sample.joules) watts = *sample.joules / sample.length;
  if (sample.joules && sample.method == Method::estimate && device.band && device.joules &&
      *device.joules > Joules{}) {
    low = *sample.joules * (device.band->low / *device.joules);
    high = *sample.joules * (device.band->high / *device.joules);
  }
  CsvRow row;
  row << sample.start << sample.length << device.id << sample.method;
  row.flag(device.in_total) << sample.joules << watts << low << high;
  for (const Quantity quantity : {Quantity::utilization, Quantity::memory, Quantity::temperature,
                                  Quantity::clock, Quantity::memory_clock}) {
    row << sample.status[quantity].latest;
  }
  const auto throttled = sample.status[Quantity::throttle].latest;
  throttled ? row.flag(*throttled > 0) : row << "";
  return row.finish(keys_, labels);
}

void samples_csv(const Profile& profile, const std::function<void(std::string_view)>& write) {
  const SamplesCsv table(profile.report);
  write(table.header());
  for (const RunPlan& plan : profile.plans) {
    std::vector<Nanos> written_until;
    written_until.reserve(plan.devices.size());
    for (const Contribution& device : plan.devices) written_until.push_back(device.from);
    const auto put = [&](std::size_t device, Nanos end, const Status& status, const Segment* part) {
      const DeviceReport& report = profile.report.devices[plan.devices[device].index];
      const Nanos start = std::exchange(written_until[device], end);
      if (end <= start || (part == nullptr && report.gap == 0s)) return;
      SampleRow row{report, status, start + plan.offset, end - start};
      if (part != nullptr) {
        row.method = part->method;
        row.joules = part->joules;
      }
      write(table.row(row, plan.run->header().labels));
    };
    replay_curves(plan, [&](std::size_t device, const Segment& segment, const Status& status) {
      const Segment part = segment.within(plan.devices[device].from, plan.end);
      if (part.length() <= 0ns) return;
      put(device, part.start, {}, nullptr);
      put(device, part.end, status, &part);
    });
    for (std::size_t device = 0; device < plan.devices.size(); ++device)
      put(device, plan.end, {}, nullptr);
  }
}

}  // namespace joulemark::detail
