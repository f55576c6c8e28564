#include "import/log_devices.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline import_folder {
namespace {

struct Candidate {
  std::string host;
  Consumer consumer;
  std::vector<LogSeries> series;
  bool by_row = false;  ///< A GPU that has rows of its own.
};

/// Parts of one sort differ only in a number or a letter, and do not overlap.
std::string sort_of(const std::string& part) {
  if (part == "uncore") return "core";  // Nor do RAPL's two.
  return part.size() == 1 ? "" : part.substr(0, part.find_first_of("-0123456789"));
}

class DeviceFinder {
 public:
  DeviceFinder(const LogFile& file, const Survey& survey, int first_gpu)
      : file_(file), layout_(file.layout), survey_(survey), first_gpu_(first_gpu) {
    const auto is_gpu = [](const EnergyColumn& column) {
      return column.heading.consumer.kind == "gpu" && column.heading.consumer.part.empty() &&
             column.heading.rank < 2 && !is_energy(column.heading.measure);
    };
    blank_is_gpu_ = layout_.of_gpus && std::ranges::none_of(layout_.energies, is_gpu);
    all_zero_ = std::ranges::all_of(survey.sources, [](const LogSource& source) {
      return std::ranges::all_of(source.columns, &ColumnTally::is_zero);
    });
    numbered_ = layout_.identity_is_index &&
                std::ranges::all_of(survey.sources, [&](const LogSource& source) {
                  return consumer_of(source.key).index &&
                         std::ranges::count(survey.sources, source.key, &LogSource::key) == 1;
                });
  }

  std::vector<LogDevice> devices() {
    for (std::size_t source = 0; source < survey_.sources.size(); ++source) {
      for (std::size_t column = 0; column < layout_.energies.size(); ++column)
        add({source, column});
    }
    std::vector<LogDevice> all;
    for (const Candidate& candidate : candidates_) {
      LogDevice device = device_of(candidate);
      device.info.id = unused_id(candidate);
      device.info.in_total = counts(candidate);
      // Losing a part that is only shown need not cost the file.
      const auto doubt = doubt_of(device);
      if (doubt && device.info.in_total) throw Error(*doubt);
      if (!doubt) all.push_back(std::move(device));
    }
    return all;
  }

 private:
  [[nodiscard]] const EnergyColumn& column_of(LogSeries series) const {
    return layout_.energies[series.column];
  }
  [[nodiscard]] const ColumnTally& tally_of(LogSeries series) const {
    return survey_.sources[series.source].columns[series.column];
  }

  /// Nothing for a column that only repeats what the row of another GPU has.
  [[nodiscard]] std::optional<Candidate> candidate_for(LogSeries series) const {
    const LogSource& source = survey_.sources[series.source];
    Candidate candidate{source.host, column_of(series).heading.consumer};
    Consumer& consumer = candidate.consumer;
    const auto first = std::ranges::find(survey_.sources, source.host, &LogSource::host);
    auto once = &*first == &source ? std::optional(candidate) : std::nullopt;
    if (layout_.identity_is_label) {
      const Consumer label = consumer_of(source.key);
      const bool of_other = consumer.kind.empty() ? consumer.all && layout_.energies.size() > 1
                                                  : consumer.kind != label.kind;
      if (label.kind == "gpu" && of_other) return once;
      consumer =
          consumer.kind.empty() ? label : Consumer{consumer.kind, label.index, consumer.part};
      return candidate;
    }
    const bool is_only = layout_.energies.size() == 1 && layout_.identity && consumer.kind.empty();
    if ((consumer.is_blank() && blank_is_gpu_) || is_only) consumer = {"gpu", consumer.index};
    const bool has_rows = layout_.identity || file_.turns || layout_.name;
    const bool sums_rows = consumer.all && layout_.energies.size() > 1 && has_rows;
    if (consumer.kind == "gpu" && !consumer.index && !sums_rows) {
      consumer.index =
          numbered_ ? consumer_of(source.key).index : first_gpu_ + static_cast<int>(series.source);
      candidate.by_row = true;
      return candidate;
    }
    return once;
  }

  void add(LogSeries series) {
    auto candidate = candidate_for(series);
    if (!candidate || tally_of(series).readings + tally_of(series).unclear == 0) return;
    // Loggers write zeros for a sensor that the machine lacks.
    if (tally_of(series).is_zero() && layout_.energies.size() > 1 && !all_zero_) return;
    const auto key = [](const Candidate& of) {
      return std::tuple(of.host, of.consumer.kind, of.consumer.index.value_or(0), of.consumer.part,
                        of.consumer.all);
    };
    for (Candidate& known : candidates_) {
      if (key(known) != key(*candidate)) continue;
      // One heading twice is for two devices, as HWiNFO writes them.
      const LogSeries other = known.series.front();
      if (other.source == series.source &&
          lower(column_of(other).title) != lower(column_of(series).title)) {
        known.series.push_back(series);
        return;
      }
      candidate->consumer.index = candidate->consumer.index.value_or(0) + 1;
    }
    candidate->series = {series};
    if (candidates_.size() == 1024)
      throw Error(in_quotes(file_.path.native()) + " has over 1,024 devices",
                  "Name those that you need with --columns");
    candidates_.push_back(*candidate);
  }

  /// Why its figures cannot be taken as they are.
  [[nodiscard]] std::optional<Error> doubt_of(LogSeries series) const {
    const ColumnTally& tally = tally_of(series);
    const Measure measure = column_of(series).heading.measure;
    const std::string what = text("the column {} of {}", in_quotes(column_of(series).title),
                                  in_quotes(file_.path.native()));
    if (10 * tally.unclear > tally.readings)
      return Error(text("in {}, {}", what, tally.first_unclear),
                   "Save it with decimal points, and check the heading or --columns");
    const double watts = !is_energy(measure)
                             ? tally.highest_grouped
                             : (measure == Measure::counter ? tally.risen : tally.sum) /
                                   seconds(survey_.end - survey_.begin);
    if (layout_.may_group_by_points && tally.grouped > 0 &&
        tally.grouped + tally.small == tally.readings &&
        (layout_.separator == ';' || tally.small > 0) && 1000 * watts < machine_ceiling.value)
      return Error(text("in {}, a point may mark decimals or thousands", what),
                   "Save it without a separator for thousands. If it is a decimal point, name the "
                   "columns with --columns");
    if (is_energy(measure) && tally.bare > 0)
      return Error(what + " has no unit",
                   "Give one in its heading, as in \"energy [J]\", or with --log-unit");
    if (!is_energy(measure) && 2 * tally.high > tally.readings) {
      return Error(
          what + (tally.bare > 0 ? " has no unit, and is too high to be sure that it is in watts"
                                 : " is too high for the power of one machine"),
          "Give its unit in the heading or in --columns, as in \"power [mW]\"");
    }
    if (measure == Measure::counter && tally.readings > 2 &&
        (tally.rises == 0 || tally.falls > 1 + tally.rises / 5))
      return Error(what + " does not keep rising, as a count of energy does",
                   "If each row has the energy since the row before, head it \"energy delta [J]\"");
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Error> doubt_of(const LogDevice& device) const {
    return doubt_of(device.power.value_or(device.energy.value_or(LogSeries{})));
  }

  [[nodiscard]] LogDevice device_of(const Candidate& candidate) const {
    LogDevice device;
    const auto order = [&](LogSeries series) {
      const std::string title = lower(column_of(series).title);
      return std::tuple(doubt_of(series).has_value(), column_of(series).heading.rank,
                        !contains(title, "package") && !contains(title, "pkg"), title.size() == 1);
    };
    for (const LogSeries series : candidate.series) {
      auto& best =
          column_of(series).heading.measure == Measure::power ? device.power : device.energy;
      if (!best || order(series) < order(*best)) best = series;
    }
    if (device.power && device.energy) {
      // A wall meter's count may move only every few minutes.
      const ColumnTally& count = tally_of(*device.energy);
      const bool counts = column_of(*device.energy).heading.measure == Measure::counter;
      const bool coarse = counts && count.rises < 100 && 2 * count.rises < count.readings;
      // The energy of each row's interval rises too, if the load does.
      const ColumnTally& power = tally_of(*device.power);
      const double implied = power.sum /
                             static_cast<double>(std::max<std::size_t>(power.readings, 1)) *
                             seconds(survey_.end - survey_.begin);
      const bool too_low = counts && 2 * count.risen < implied;
      if (doubt_of(*device.energy) || ((coarse || too_low) && !doubt_of(*device.power))) {
        device.energy.reset();
      } else if (!counts || doubt_of(*device.power)) {
        device.power.reset();
      }
    }
    describe(candidate, device);
    return device;
  }

  void describe(const Candidate& candidate, LogDevice& device) const {
    const LogSeries series = device.power.value_or(device.energy.value_or(LogSeries{}));
    const LogSource& source = survey_.sources[series.source];
    const std::string& title = column_of(series).title;
    DeviceInfo& info = device.info;
    info.name = layout_.identity_is_label
                    ? source.key
                    : std::string(trim(title.substr(0, title.find_first_of(",[("))));
    info.backend = layout_.format          ? layout_.format->tool
                   : layout_.maker.empty() ? "log"
                                           : lower(layout_.maker) + "-smi";
    // In a log, a CPU may be the sum of all sockets, a bare "power" anything, and a GPU several.
    const ColumnTally& tally = tally_of(series);
    const bool sums_gpus =
        !source.limit && tally.sum > static_cast<double>(tally.readings) * info.ceiling.value / 2;
    if (!candidate.by_row || layout_.maker.empty() || sums_gpus) info.ceiling = machine_ceiling;
    if (covers_interval(column_of(series).heading.measure)) info.stated = Method::counter;
    if (candidate.by_row && candidate.consumer.part.empty()) {
      // Logs that are shared in public often have every UUID replaced by the same one.
      if (std::ranges::count(survey_.sources, source.uuid, &LogSource::uuid) == 1)
        info.uuid = source.uuid;
      if (!layout_.maker.empty()) info.name = layout_.maker + " GPU";
      if (!source.name.empty()) info.name = source.name;
      info.limit = source.limit;
      device.has_status = true;
    }
    if (!source.host.empty()) info.name += " in " + source.host;
  }

  /// Of the candidates on its host, those for which `test` holds.
  template <class Test>
  [[nodiscard]] std::vector<const Consumer*> beside(const Candidate& candidate, Test test) const {
    std::vector<const Consumer*> consumers;
    for (const Candidate& other : candidates_) {
      if (other.host == candidate.host && test(other.consumer))
        consumers.push_back(&other.consumer);
    }
    return consumers;
  }

  /// The finest columns that cover a kind of device count: single ones, or else their total, or
  /// else its parts if they are all of one sort. The machine counts only without any of those.
  [[nodiscard]] bool counts(const Candidate& candidate) const {
    const Consumer& consumer = candidate.consumer;
    const auto has = [&](auto test) { return !beside(candidate, test).empty(); };
    const auto is_machine = [](const Consumer& other) {
      return other.kind.empty() && other.part.empty();
    };
    const auto is_whole = [](const Consumer& other) {
      return !other.kind.empty() && other.part.empty();
    };
    const bool has_total =
        has([](const Consumer& other) { return other.kind.empty() && other.all; });
    const auto of_kind = [&](auto test) {
      return beside(candidate, [&](const Consumer& other) {
        return other.kind == consumer.kind && test(other);
      });
    };
    const auto may_overlap = [&](const Consumer& other) {
      return other.part.empty() || sort_of(other.part) != sort_of(consumer.part);
    };
    if (consumer.kind.empty()) {
      const bool finer =
          has(is_whole) && !(layout_.format && layout_.format->machine_counts && has_total);
      if (finer) return false;
      if (has_total) return consumer.all;
      if (!consumer.part.empty() && has([](const Consumer& other) { return !other.kind.empty(); }))
        return false;
      return consumer.part.empty() ||
             (layout_.identity_is_label ? !has(is_machine) : of_kind(may_overlap).empty());
    }
    if (layout_.format && layout_.format->machine_counts && has_total) return false;
    if (consumer.part.empty())
      return !consumer.all || of_kind([](const Consumer& other) {
                                return other.part.empty() && !other.all;
                              }).empty();
    return (has(is_whole) || !has(is_machine)) && of_kind(may_overlap).empty();
  }

  std::string unused_id(const Candidate& candidate) {
    const Consumer& consumer = candidate.consumer;
    const std::string part = consumer.part.empty() ? "" : "/" + consumer.part;
    const bool sums = consumer.all && !counts(candidate);
    for (int index = consumer.index.value_or(0);; ++index) {
      const std::string id = !consumer.kind.empty()
                                 ? text("{}:{}{}", consumer.kind,
                                        sums ? "all" + (index > 0 ? std::to_string(index) : "")
                                             : std::to_string(index),
                                        part)
                             : index == 0 ? "platform" + part
                                          : text("platform/{}{}", consumer.part, index);
      if (ids_.insert(id).second) return id;
    }
  }

  const LogFile& file_;
  const LogLayout& layout_;
  const Survey& survey_;
  int first_gpu_;
  bool blank_is_gpu_ = false;
  bool all_zero_ = false;
  bool numbered_ = false;  ///< The sources' keys are the GPUs' indices.
  std::vector<Candidate> candidates_;
  std::set<std::string> ids_;
};

}  // namespace

std::vector<LogDevice> devices_in(const LogFile& file, const Survey& survey, int first_gpu) {
  std::vector<LogDevice> devices = DeviceFinder(file, survey, first_gpu).devices();
  const std::string name = in_quotes(file.path.native());
  if (devices.empty()) {
    throw Error(name + " has no power readings",
                file.layout.maker == "NVIDIA"
                    ? "Check that `nvidia-smi -q -d POWER` shows a power draw for this GPU"
                    : "Check that its tool could read the sensors");
  }
  // Without any of a device's parts, the total would be too low.
  const auto is_lost = [&](const LogDevice& part) {
    const std::string_view kind = kind_of(part.info.id);
    return std::ranges::none_of(devices, [&](const LogDevice& other) {
      const std::string_view other_kind = kind_of(other.info.id);
      return other.info.in_total &&
             (other_kind == kind || other_kind == "platform" || kind == "platform");
    });
  };
  if (const auto lost = std::ranges::find_if(devices, is_lost); lost != devices.end()) {
    throw Error(
        text(
            "{} has columns that may overlap, such as {}, and none that is known to be their total",
            name, in_quotes(lost->info.name)),
        "Name those that add up with --columns, as in --columns time,gpu0_power,,cpu_power or "
        "time,outlet1_W,outlet2_W");
  }
  const auto order = [](const LogDevice& device) {
    const std::string& id = device.info.id;
    const std::string whole = id.substr(0, id.find('/'));
    return std::tuple(std::string_view("gpu cpu ram platform").find(kind_of(id)), whole.size(),
                      whole, id);
  };
  std::ranges::sort(devices, {}, order);
  return devices;
}

}  // namespace joulemark::detail::inline import_folder
