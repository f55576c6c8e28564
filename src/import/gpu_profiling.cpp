#include "import/gpu_profiling.h"

#include <algorithm>

#include "base/text.h"
#include "import/power_log.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::string_view summary_suffix = "_profile.txt";

std::vector<Path> power_logs(const Path& folder) { return list_folder(folder / "power", "log"); }

std::optional<CsvRows> open_summary(const Path& path) {
  return CsvRows::find(path, CsvRows::having({"run", "average.power", "time"}));
}

/// How long the program ran, by the number of its run.
std::map<std::string, Nanos> program_times(const Path& folder) {
  const Path path = folder.parent_path().parent_path() / "output" /
                    (folder.filename().native() + std::string(summary_suffix));
  std::map<std::string, Nanos> times;
  auto rows = path_exists(path) ? open_summary(path) : std::nullopt;
  while (rows && rows->next() && parse_integer(rows->cell("run"))) {
    if (const auto time = rows->amount(rows->cell("time"), "milliseconds", 1e11))
      times["log" + std::string(rows->cell("run"))] = nanos(Seconds(*time / 1000));
  }
  return times;
}

/// Adds a reading from the memory log to each power reading. Two loops wrote them at one pace.
class MemoryZipper final : public Sink {
 public:
  MemoryZipper(const Path& log, std::uint32_t gpus, Sink& next)
      : lines_(log), gpus_(gpus), next_(next) {}

  void samples(std::span<const Sample> batch) override {
    std::vector<Sample> both;
    for (const Sample& power : batch) {
      auto line = lines_.next();
      while (line && trim(*line).empty()) line = lines_.next();
      const auto number =
          line && lines_.terminated() ? parse_cell_number(trim(*line)) : std::nullopt;
      if (number && lower(number->unit) == "mib" && number->value >= 0 && number->value < 1e9) {
        const double mebibytes = number->value * (number->maybe_thousands ? 1000 : 1);
        both.push_back({power.time, power.channel + gpus_, Outcome::ok,
                        static_cast<std::int64_t>(mebibytes * 0x1p20)});
      }
      both.push_back(power);
    }
    next_.samples(both);
  }
  void fault(const Fault& fault) override { next_.fault(fault); }
  void end(const Ending& ending) override { next_.end(ending); }
  void close() override { next_.close(); }

 private:
  LineReader lines_;
  std::uint32_t gpus_;
  Sink& next_;
};

class ProfiledRun final : public Run {
 public:
  ProfiledRun(std::shared_ptr<const Run> power, Path memory, std::optional<Nanos> program_time,
              std::vector<Warning> warnings)
      : Run(power->header()), power_(std::move(power)), program_time_(program_time) {
    std::ranges::move(warnings, std::back_inserter(header_.warnings));
    if (!path_exists(memory)) return;
    memory_ = std::move(memory);
    for (std::uint32_t gpu = 0; gpu < header_.devices.size(); ++gpu)
      header_.channels.push_back({.quantity = Quantity::memory, .device = gpu});
  }

  std::vector<Warning> read_events(Sink& sink) const override {
    if (memory_.empty()) return power_->read_events(sink);
    MemoryZipper zipper(memory_, static_cast<std::uint32_t>(header_.devices.size()), sink);
    return power_->read_events(zipper);
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    if (!program_time_) return;
    const std::uint32_t track = marks.track_id(0, 0, 0);
    const Nanos exit = std::min(extent.begin + *program_time_, extent.end);
    marks.spans.push_back({extent.begin, exit, marks.name_id({"program"}), track});
    if (exit < extent.end)
      marks.spans.push_back({exit, extent.end, marks.name_id({"cool-down"}), track});
  }

 private:
  std::shared_ptr<const Run> power_;
  Path memory_;
  std::optional<Nanos> program_time_;
};

}  // namespace

std::optional<Path> find_gpu_profiling(const Path& path) {
  std::error_code ignored;
  Path whole = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  if (!is_folder(whole)) {
    if (!open_summary(path)) return std::nullopt;
    std::string name = whole.filename();
    name.resize(std::min(name.size(), name.rfind('_')));
    Path folder = whole.parent_path().parent_path() / "csv" / name;
    if (!power_logs(folder).empty()) return folder;
    throw Error(text("{} is gpu_profiling's summary, whose mean power includes the cool-down and "
                     "so gives no energy",
                     in_quotes(path.native())),
                "Name its folder of samples, csv/NAME");
  }
  if (!power_logs(whole).empty()) return whole;
  if (whole.filename() == "power" && !power_logs(whole.parent_path()).empty())
    return whole.parent_path();
  std::vector<Path> programs = list_folder(is_folder(whole / "csv") ? whole / "csv" : whole);
  std::erase_if(programs, [](const Path& folder) { return power_logs(folder).empty(); });
  if (programs.size() > 1) {
    throw Error(text("{} holds gpu_profiling's samples of {} programs", in_quotes(path.native()),
                     programs.size()),
                "Name the folder of one, such as " + in_quotes(programs.front().native()));
  }
  return programs.empty() ? std::nullopt : std::optional(programs.front());
}

Recording read_gpu_profiling(const Path& folder, ImportOptions options) {
  const bool assumed = !options.interval;
  options.interval = options.interval.value_or(10ms);
  options.columns = {"power"};
  const std::map<std::string, Nanos> times = program_times(folder);
  Recording recording{.repetitions = true};
  for (const Path& log : power_logs(folder)) {
    if (size_of_log(log) == 0) {
      recording.damage.push_back(
          {"rows-skipped", in_quotes(log.native()) + " is empty, so that run was skipped."});
      continue;
    }
    auto power = open_power_log(log, options);
    const Nanos logged = end_of(*power) - options.origin;
    // The script pauses between runs. Without that, each would seem to blur into the next.
    options.origin += logged + 5s;
    const std::string name = log.filename();
    const auto stated = times.find(name.substr(0, name.find('.')));
    const auto time = stated == times.end() ? std::nullopt : std::optional(stated->second);
    std::vector<Warning> warnings;
    if (assumed) {
      warnings.push_back(
          {"interval-assumed",
           "gpu_profiling stores no times, so its readings were taken to be 10 ms apart, as it "
           "asks for. If nvidia-smi was slower, the energy is too low; --interval corrects that. "
           "The figures include the cool-down after each run."});
    }
    if (time && *time > logged * 1.02) {
      warnings.push_back(
          {"interval-too-short",
           text("The readings of {} cover {}, but the program alone ran for {}, so the energy is "
                "too low. They were at least {} apart; say so with --interval.",
                in_quotes(name), duration_text(logged), duration_text(*time),
                duration_text(*options.interval * (Seconds(*time) / logged)))});
    }
    recording.runs.push_back(std::make_shared<ProfiledRun>(
        std::move(power), folder / "memory" / name, time, std::move(warnings)));
  }
  if (recording.runs.empty())
    throw Error(in_quotes(folder.native()) + " has only empty logs",
                "Check that nvidia-smi worked there");
  return recording;
}

}  // namespace joulemark::detail::inline import_folder
