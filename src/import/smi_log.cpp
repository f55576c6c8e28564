#include "import/smi_log.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "import/interleaving.h"
#include "import/smi_rows.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t most_logged_gpus = 256;
constexpr std::size_t rows_to_sample = 4096;
/// Values are kept as whole millionths.
constexpr double logged_scale = 1e-6;

struct LoggedGpu {
  std::string key;
  std::string uuid;
  std::string name;
  std::string host;
  std::optional<Nanos> last;
  Nanos step{};
  std::optional<Watts> limit;  ///< The highest.
};

/// Says which GPU each row is about, and when, on a clock that never goes back.
class RowPlacer {
 public:
  /// GPUs take `turns` if that is set, and otherwise go by the identity column.
  RowPlacer(const SmiFile& file, std::optional<int> turns, Nanos interval)
      : file_(file), turns_(turns), interval_(interval) {}

  std::pair<std::size_t, Nanos> place(const SmiRows& rows) {
    const std::size_t index = gpu_of(rows);
    LoggedGpu& gpu = gpus[index];
    Nanos time = gpu.last ? *gpu.last + interval_ : file_.origin;
    if (file_.layout.time) time = rows.time().time + shift_;
    if (const auto step = std::exchange(last_step_, std::nullopt);
        step && time - step->by >= step->from) {
      // Only that one row was dated wrongly.
      shift_ -= step->by;
      time = std::max(time - step->by, gpu.last.value_or(0ns));
    }
    if (gpu.last && time < *gpu.last) {
      // Summer time ended, or the clock was set. The readings went on at their usual pace.
      if (steps_back++ == 0) first_step_back = rows.line_number();
      last_step_ = {*gpu.last, *gpu.last + gpu.step - time};
      shift_ += last_step_->by;
      time = *gpu.last + gpu.step;
    }
    if (time > latest_time) {
      throw Error(text("the times in {} are out of order", in_quotes(file_.path.native())),
                  "Sort its rows by time");
    }
    if (gpu.last) gpu.step = time - *gpu.last;
    gpu.last = time;
    return {index, time};
  }

  std::vector<LoggedGpu> gpus;  ///< In order of appearance.
  std::size_t steps_back = 0;
  std::size_t first_step_back = 0;

 private:
  std::size_t gpu_of(const SmiRows& rows) {
    const SmiLayout& layout = file_.layout;
    const std::string_view name = rows.cell(layout.identity ? layout.identity : layout.name);
    // Logs of several machines that were merged repeat each index.
    const std::string_view uuid = rows.cell(layout.uuid);
    const auto is_same_card = [&](const LoggedGpu& gpu) {
      return gpu.host == rows.cell(layout.host) &&
             (gpu.uuid == uuid || !uuid.starts_with("GPU-") || !gpu.uuid.starts_with("GPU-"));
    };
    // GPUs nearly always come in the same order.
    latest_ = latest_ + 1 < gpus.size() ? latest_ + 1 : 0;
    if (!turns_ && !gpus.empty() && gpus[latest_].key == name && is_same_card(gpus[latest_]))
      return latest_;
    // Skipped rows had their turns too.
    const std::string key =
        turns_ ? std::to_string((rows_++ + rows.skipped()) % *turns_) : lower(name);
    const auto known = std::ranges::find_if(
        gpus, [&](const LoggedGpu& gpu) { return gpu.key == key && is_same_card(gpu); });
    if (known != gpus.end()) return latest_ = known - gpus.begin();
    if (gpus.size() == most_logged_gpus) {
      throw Error(
          text("{} names more than {} GPUs", in_quotes(file_.path.native()), most_logged_gpus),
          "Check which column holds the GPU's index, and say so with --columns");
    }
    gpus.push_back({key, cell_text(rows.cell(layout.uuid)), cell_text(rows.cell(layout.name)),
                    std::string(rows.cell(layout.host))});
    return latest_ = gpus.size() - 1;
  }

  const SmiFile& file_;
  std::optional<int> turns_;
  Nanos interval_;
  std::size_t rows_ = 0;
  std::size_t latest_ = 0;  ///< The GPU of the row before.
  Nanos shift_{};
  struct Step {
    Nanos from;
    Nanos by;
  };
  std::optional<Step> last_step_;  ///< Made by the row before.
};

/// What a first pass over the whole log finds.
struct Survey {
  std::vector<LoggedGpu> gpus;
  std::size_t rows = 0;
  std::size_t readings = 0;
  Nanos begin = latest_time;
  Nanos end{};
  Nanos interval{};
  bool order_matters = false;
  bool local = false;
  std::size_t skipped = 0;
  std::string first_problem;
  std::size_t steps_back = 0;
  std::size_t first_step_back = 0;
};

Survey survey_log(const SmiFile& file, std::optional<int> turns, Nanos interval) {
  Survey survey;
  RowPlacer placer(file, turns, interval);
  std::vector<Nanos> steps;
  const auto& [quantity, power] = file.layout.quantities.front();
  SmiRows rows(file);
  while (rows.next()) {
    const auto [gpu, time] = placer.place(rows);
    ++survey.rows;
    if (rows.value(quantity, power)) ++survey.readings;
    survey.begin = std::min(survey.begin, time);
    survey.end = std::max(survey.end, time);
    survey.order_matters = survey.order_matters || rows.time().order_matters;
    survey.local = rows.time().local;
    placer.gpus[gpu].limit = std::max(placer.gpus[gpu].limit, rows.limit());
    const Nanos step = placer.gpus[gpu].step;
    if (step > 0ns && steps.size() < rows_to_sample) steps.push_back(step);
  }
  std::ranges::sort(steps);
  if (!steps.empty()) survey.interval = std::min<Nanos>(steps[steps.size() / 2], 24h);
  survey.gpus = std::move(placer.gpus);
  survey.skipped = rows.skipped();
  survey.first_problem = rows.first_problem();
  survey.steps_back = placer.steps_back;
  survey.first_step_back = placer.first_step_back;
  return survey;
}

/// Of the two ways to read 01/02/2024, the right one fits every row and never skips a month.
/// Afterwards, `order_matters` says that both fit alike.
Survey survey_in_best_order(SmiFile& file, std::optional<int> turns, Nanos interval,
                            std::optional<DateOrder> stated) {
  file.order = stated.value_or(DateOrder::month_first);
  Survey month_first = survey_log(file, turns, interval);
  const bool open = !stated && (month_first.order_matters || month_first.rows == 0);
  month_first.order_matters = false;
  if (!open) return month_first;
  file.order = DateOrder::day_first;
  Survey day_first = survey_log(file, turns, interval);
  const auto misfit = [](const Survey& survey) {
    return std::tuple(survey.skipped, survey.steps_back, survey.end - survey.begin);
  };
  day_first.order_matters = false;
  if (misfit(day_first) < misfit(month_first)) return day_first;
  month_first.order_matters =
      misfit(day_first) == misfit(month_first) && day_first.begin != month_first.begin;
  file.order = DateOrder::month_first;
  return month_first;
}

/// Nothing if a column tells the GPUs apart.
std::optional<int> count_turns(SmiFile file, std::vector<Warning>& warnings) {
  if (file.layout.identity || file.layout.host) return std::nullopt;
  std::vector<LoggedPower> sample;
  std::set<std::string> names;
  const auto& [quantity, power] = file.layout.quantities.front();
  for (const DateOrder order : {DateOrder::month_first, DateOrder::day_first}) {
    file.order = order;
    for (SmiRows rows(file); sample.size() < rows_to_sample && rows.next();) {
      sample.push_back({rows.time().time, rows.value(quantity, power).value_or(0)});
      names.emplace(rows.cell(file.layout.name));
    }
    if (!sample.empty()) break;
  }
  const Interleaving found = detect_interleaving(sample);
  if (found.gpus <= std::ssize(names)) return std::nullopt;
  if (!found.certain) {
    throw Error(text("{} names no GPU, and its rows may be those of {} GPUs in turn",
                     in_quotes(file.path.native()), found.gpus),
                text("Say how many there are, with --gpu-count {} or --gpu-count 1", found.gpus));
  }
  if (found.gpus == 1) return std::nullopt;
  warnings.push_back(
      {"gpus-inferred", text("The log names no GPU, but its rows come in groups of "
                             "{0}, so it was read as {0} GPUs. --gpu-count N overrides that.",
                             found.gpus)});
  return found.gpus;
}

void check_survey(const Survey& survey, const std::string& file, std::vector<Warning>& warnings) {
  if (survey.skipped > 3 + survey.rows / 10 || (survey.rows == 0 && survey.skipped > 0)) {
    throw Error(
        text("{} rows of {} cannot be read; {}", survey.skipped, file, survey.first_problem),
        "Use the file as nvidia-smi wrote it, or correct those rows");
  }
  if (survey.steps_back > 1 + survey.rows / 100) {
    throw Error(text("the times in {} go back again and again, first on line {}", file,
                     survey.first_step_back),
                "Sort its rows by time");
  }
  if (survey.readings == 0) {
    throw Error(text("{} has no power readings", file),
                "Check that `nvidia-smi -q -d POWER` shows a power draw for this GPU");
  }
  if (survey.interval == 0ns) {
    throw Error(text("{} has only one sample in time, and one sample has no energy", file),
                "Log in a loop, with nvidia-smi's -lms 100");
  }
  if (survey.skipped > 0) {
    warnings.push_back({"rows-skipped", text("Rows of {} were skipped ({} in all): {}.", file,
                                             survey.skipped, survey.first_problem)});
  }
  if (survey.steps_back > 0) {
    warnings.push_back({"clock-stepped", text("The clock in {} goes back on line {}. The readings "
                                              "were taken to follow at their usual pace.",
                                              file, survey.first_step_back)});
  }
}

/// Numbers that are too small for Unix times are taken as seconds, which they may not be.
void check_bare_times(const Survey& survey, const std::string& file,
                      std::vector<Warning>& warnings) {
  if (survey.begin > 25'569s && survey.end < 73'050s && survey.interval < 5ms) {
    throw Error(
        text("the times in {} look like a spreadsheet's count of days", file),
        "Format them as dates with seconds; if they are seconds, head the column \"time [s]\"");
  }
  if (survey.begin < 100'000'000s && survey.interval >= 10s) {
    warnings.push_back(
        {"interval-assumed", text("The times in {} were taken as seconds, which puts its readings "
                                  "{} apart. For another unit, head the column \"time [ms]\".",
                                  file, duration_text(survey.interval))});
  }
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

class SmiRun final : public Run {
 public:
  SmiRun(SmiFile file, const ImportOptions& options)
      : file_(std::move(file)), interval_(options.interval.value_or(0ns)) {
    turns_ = options.gpus && !file_.layout.identity ? options.gpus
                                                    : count_turns(file_, header_.warnings);
    const Survey survey = survey_in_best_order(file_, turns_, interval_, options.date_order);
    check_survey(survey, in_quotes(file_.path.native()), header_.warnings);
    if (file_.layout.time && !file_.layout.time_unit)
      check_bare_times(survey, in_quotes(file_.path.native()), header_.warnings);
    if (survey.order_matters) header_.date_doubt = ambiguous_dates;
    header_.host = options.host;
    header_.wall_begin = header_.begin = survey.begin;
    header_.interval = survey.interval;
    if (survey.local) header_.utc_offset = options.utc_offset;
    if (const std::string& names = file_.layout.inferred; !names.empty()) {
      header_.warnings.push_back(
          {"columns-inferred", text("The log has no header, and was read as `nvidia-smi dmon` "
                                    "writes it: {}. --columns overrides that.",
                                    names)});
    }
    end_ = survey.end;
    add_devices(survey.gpus, options.first_gpu);
  }

  std::vector<Warning> read_events(Sink& sink) const override {
    RowPlacer placer(file_, turns_, interval_);
    std::vector<Sample> batch;
    std::set<std::uint32_t> faulty;
    std::vector<SameTimeMean> means(first_channels_.size());
    for (SmiRows rows(file_); rows.next();) {
      const auto [gpu, time] = placer.place(rows);
      if (gpu >= first_channels_.size()) {
        throw Error(text("{} changed while it was read", in_quotes(file_.path.native())),
                    "Try again");
      }
      std::uint32_t channel = first_channels_[gpu];
      for (const auto& [quantity, column] : file_.layout.quantities) {
        const auto value = rows.value(quantity, column);
        const double raw = value.value_or(0) / header_.channels[channel].scale;
        if (!value && quantity == Quantity::power && faulty.insert(channel).second) {
          sink.fault({channel, text("line {} has the power {}", rows.line_number(),
                                    in_quotes(rows.cell(column.position)))});
        }
        const Sample sample{time, channel++, value ? Outcome::ok : Outcome::failed,
                            static_cast<std::int64_t>(std::clamp(raw + 0.5, -1e18, 1e18))};
        quantity == Quantity::power ? means[gpu].add(sample, batch) : batch.push_back(sample);
      }
      if (batch.size() < rows_to_sample) continue;
      sink.samples(batch);
      batch.clear();
    }
    for (SameTimeMean& mean : means) mean.flush(batch);
    sink.samples(batch);
    sink.end({end_});
    sink.close();
    return {};
  }

 private:
  void add_devices(const std::vector<LoggedGpu>& gpus, int first_gpu) {
    const auto index_of = [](const LoggedGpu& gpu) { return number_after(gpu.key, ""); };
    const bool numbered =
        file_.layout.identity_is_index && std::ranges::all_of(gpus, [&](const LoggedGpu& gpu) {
          return index_of(gpu) && std::ranges::count(gpus, gpu.key, &LoggedGpu::key) == 1;
        });
    std::vector<std::size_t> order(gpus.size());
    std::iota(order.begin(), order.end(), 0);
    if (numbered)
      std::ranges::sort(order, {}, [&](std::size_t gpu) { return index_of(gpus[gpu]); });
    first_channels_.resize(gpus.size());
    const std::string maker = file_.layout.amd ? "AMD" : "NVIDIA";
    for (const std::size_t position : order) {
      const LoggedGpu& gpu = gpus[position];
      const auto device = static_cast<std::uint32_t>(header_.devices.size());
      // Logs that are shared in public often have every UUID replaced by the same one.
      const bool unique = std::ranges::count(gpus, gpu.uuid, &LoggedGpu::uuid) == 1;
      header_.devices.push_back(
          {.id = "gpu:" + (numbered ? gpu.key : std::to_string(first_gpu + device)),
           .name = (!gpu.name.empty() ? gpu.name : maker + " GPU") +
                   (gpu.host.empty() ? "" : " in " + gpu.host),
           .uuid = unique ? gpu.uuid : "",
           .backend = lower(maker) + "-smi",
           .limit = gpu.limit});
      first_channels_[position] = static_cast<std::uint32_t>(header_.channels.size());
      for (const auto& [quantity, column] : file_.layout.quantities) {
        const bool whole = quantity == Quantity::memory || quantity == Quantity::throttle;
        Channel channel{.quantity = quantity,
                        .scale = whole ? 1 : logged_scale,
                        .source = column.name,
                        .device = device};
        if (column.name == "power.draw.average") channel.averaging = 1s;
        header_.channels.push_back(std::move(channel));
      }
    }
  }

  SmiFile file_;
  Nanos interval_;
  std::optional<int> turns_;
  Nanos end_{};
  std::vector<std::uint32_t> first_channels_;  ///< For the GPUs in order of appearance.
};

}  // namespace

std::shared_ptr<const Run> open_smi_log(const Path& path, const ImportOptions& options) {
  const std::uintmax_t size = size_of_log(path);
  return std::make_shared<SmiRun>(SmiFile{path, size, find_layout(path, options), options.origin},
                                  options);
}

}  // namespace joulemark::detail::inline import_folder
