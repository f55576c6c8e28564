#include "meter/session.h"

#include "format/log_reader.h"
#include "format/mark_reader.h"
#include "record/launch.h"

namespace joulemark::detail::inline meter_folder {
namespace {

/// A run of this process. Its header is in memory, and its events are on disk if they fitted.
class OwnRun final : public Run {
 public:
  OwnRun(Header header, Path folder, std::shared_ptr<Storage> storage)
      : Run(std::move(header)), folder_(std::move(folder)), storage_(std::move(storage)) {}

  std::vector<Warning> read_events(Sink& sink) const override {
    const Path log = folder_ / log_name;
    const auto run = !folder_.empty() && path_exists(log) ? open_log(log) : nullptr;
    return run ? run->read_events(sink) : std::vector<Warning>{};
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    if (!folder_.empty()) read_mark_files(folder_, extent, marks);
  }

 private:
  Path folder_;
  std::shared_ptr<Storage> storage_;  ///< Keeps a temporary folder in place.
};

class UnendingTally final : public Tally {
 public:
  using Tally::Tally;
  void end(const Ending& /*ending*/) override {}
};

}  // namespace

Session::Session(Selection selection, const Settings& settings, Options options)
    : clock_(*options.clock),
      storage_(std::move(options.storage)),
      folder_(storage_ ? storage_->add_run(selection.warnings) : Path()),
      marks_(folder_, settings.output.empty()) {
  const Launch launch = Launch::current();
  Header header{.rank = launch.rank,
                .command = std::move(options.command),
                .labels = settings.labels,
                .interval = settings.interval.value_or(Settings::default_interval),
                .ranks = launch.ranks,
                .launch = launch.step};
  recorder_ = std::make_unique<Recorder>(std::move(selection), std::move(header), clock_);
  header_ = recorder_->header();
  tally_ = std::make_unique<Tally>(header_);
  std::vector<Sink*> sinks{tally_.get()};
  if (options.counts_past_end)
    sinks.push_back((unending_ = std::make_unique<UnendingTally>(header_)).get());
  if (options.has_windows)
    sinks.push_back((windows_ = std::make_unique<WindowBook>(header_)).get());
  recorder_->start(std::move(sinks), folder_.empty() ? Path() : folder_ / log_name,
                   [this, regularly = std::move(options.regularly)] {
                     flush_marks();
                     if (windows_) windows_->upkeep(clock_.time());
                     if (regularly) regularly();
                   });
}

void Session::stop(std::optional<int> exit_status) {
  if (!recorder_) return;
  if (const auto failure = recorder_->stop(exit_status)) add_warning(*failure);
  recorder_.reset();
  if (const auto failure = marks_.close()) add_warning(*failure);
}

void Session::read_now() {
  if (!recorder_) return;
  recorder_->read_now();
  recorder_->inspect([] {});
}

void Session::await(Nanos time) {
  if (!recorder_) return;
  recorder_->await(time);
  recorder_->inspect([] {});
}

void Session::flush() {
  if (!recorder_) return;
  recorder_->flush();
  flush_marks();
}

void Session::flush_marks() {
  const std::lock_guard lock(marks_mutex_);
  marks_.flush();
}

RunTally Session::past_end() {
  return recorder_->inspect([this] { return unending_->result(); });
}

std::shared_ptr<WindowRecord> Session::open_window(std::string name, Nanos start,
                                                   std::vector<std::size_t> devices) {
  auto window = std::make_shared<WindowRecord>();
  window->fitted = !name.empty();
  window->name = std::move(name);
  window->devices = std::move(devices);
  window->start = start;
  windows_->open(window);
  return window;
}

std::optional<Joules> Session::joules_of(WindowRecord& window) {
  // A sensor is long past an older one, and asking it again would hold up the caller.
  await(window.end.load() > clock_.time() - 500ms ? window.end.load() : 0ns);
  const WindowResult& result = windows_->result(window);
  return window.gapped ? std::nullopt : sum_of_devices(result);
}

TalliedRun Session::snapshot() {
  Header header = header_;
  header.warnings.insert(header.warnings.end(), late_warnings_.begin(), late_warnings_.end());
  const auto result = [this] { return tally_->result(); };
  RunTally totals = recorder_ ? recorder_->inspect(result) : result();
  totals.live = recorder_ != nullptr;
  return {std::make_shared<OwnRun>(std::move(header), folder_, storage_), std::move(totals)};
}

}  // namespace joulemark::detail::inline meter_folder
