#include "meter/session.h"

#include "base/secrets.h"
#include "base/text.h"
#include "format/frame.h"
#include "record/launch.h"

namespace joulemark::detail::inline meter_folder {
namespace {

class UnendingTally final : public Tally {
 public:
  using Tally::Tally;
  void end(const Ending& /*ending*/) override {}
};

/// A look can take long, since a script leaves a file for each mark.
Nanos rest_after(Nanos look) { return std::min<Nanos>(100 * look, 10s); }

}  // namespace

Session::Session(Selection selection, const Settings& settings, Options options)
    : clock_(*options.clock),
      storage_(std::move(options.storage)),
      folder_(storage_ ? storage_->add_run(selection.warnings) : Path()),
      marks_(folder_, settings.output.empty()),
      kept_bytes_(options.kept_bytes),
      watching_(!folder_.empty() &&
                (storage_->scratch() != nullptr || marks_.scratch() != nullptr)),
      marks_glance_(marks_.folder() / mark::folder_name) {
  const Launch launch = Launch::current();
  Header header{.rank = launch.rank,
                .command = masked(std::move(options.command)),
                .labels = settings.labels,
                .interval = settings.interval.value_or(Settings::default_interval),
                .ranks = launch.ranks,
                .launch = launch.step};
  recorder_ = std::make_unique<Recorder>(std::move(selection), std::move(header), clock_);
  header_ = recorder_->header();
  regions_ = std::make_shared<RegionBook>(header_, folder_, storage_);
  run_ = RegionBook::as_run(regions_);
  tally_ = std::make_unique<Tally>(header_);
  std::vector<Sink*> sinks{tally_.get()};
  if (options.counts_past_end)
    sinks.push_back((unending_ = std::make_unique<UnendingTally>(header_)).get());
  if (options.has_windows)
    sinks.push_back((windows_ = std::make_unique<WindowBook>(header_)).get());
  // With the time since a sensor was last read, 700 ms keep what a crash loses under a second. A
  // temporary recording is of no use after a crash.
  const bool temporary = storage_ && storage_->scratch() != nullptr;
  const Nanos between_turns = temporary ? 1000ms : 700ms;
  next_look_ = header_.begin + 5ms;
  const auto after_turn = [this, &recorder = *recorder_, between_turns, upkeep_due = Nanos(),
                           regularly = std::move(options.regularly)]() mutable {
    flush_marks();
    if (const Nanos time = clock_.time(); windows_ && (regularly || time >= upkeep_due)) {
      upkeep_due = time + 5s;
      recorder.inspect([] {});
      windows_->upkeep(time);
    }
    if (regularly) regularly();
    return std::min(watch_files(), between_turns);
  };
  recorder_->start(std::move(sinks), folder_.empty() ? Path() : folder_ / log_name,
                   temporary ? 10s : 0s, after_turn);
}

Session::~Session() { stop_watching(); }

bool Session::stop_watching() {
  const std::lock_guard lock(watch_mutex_);
  keeper_.reset();
  return std::exchange(watching_, false);
}

void Session::mend_folders() {
  const std::lock_guard lock(mend_mutex_);
  Removal removal = regions_->mend();
  if (ScratchFolder* local = marks_.scratch())
    removal = std::max(removal, local->mend(marks_.folder() / mark::folder_name));
  if (removal <= told_removal_) return;
  told_removal_ = removal;
  const bool lossy = removal == Removal::lossy;
  warn(Warning{
      lossy ? "marks-lost" : "folder-removed",
      text("The temporary folder was removed during the run, and {}. Record elsewhere, with -o.",
           lossy ? "some marks went with it"
                 : "joulemark put it back. A process that ran only in the second before that may "
                   "have lost its marks")});
}

bool Session::is_due_to_fold() const {
  return storage_->scratch() != nullptr && regions_->grown() > kept_bytes_;
}

/// Short at first, when programs begin their files.
Nanos Session::pause_between_looks() const {
  return std::clamp<Nanos>((clock_.time() - header_.begin) / 4, 10ms, 1s);
}

/// On the writing thread, which is awake anyway. Folding takes long, so from the first time that it
/// is due, a thread of its own takes over.
Nanos Session::watch_files() try {
  const std::lock_guard lock(watch_mutex_);
  if (!watching_ || keeper_) return 1h;
  const Nanos pause = pause_between_looks();
  if (clock_.time() < next_look_) return pause;
  if (!marks_glance_.may_have_changed() && clock_.time() - looked_ < 20s) return pause;
  const Nanos before = clock_.worked();
  looked_ = clock_.time();
  mend_folders();
  if (is_due_to_fold()) keeper_ = clock_.repeat([this] { return fold_files(); }, 10ms);
  next_look_ = looked_ + std::max(pause * 7 / 8, rest_after(clock_.worked() - before));
  return pause;
} catch (const std::exception&) {
  return 1h;  // Memory, descriptors or threads may be short for a while. Meanwhile, all is kept.
}

Nanos Session::fold_files() try {
  const Nanos before = clock_.worked();
  mend_folders();
  const bool due = is_due_to_fold();
  const Nanos pause = std::max(pause_between_looks(), rest_after(clock_.worked() - before));
  if (!due) return pause;
  const Nanos time = clock_.time();
  await(time);
  TalliedRun run = recorded_snapshot();
  run.tally.end = std::min(run.tally.end, time);
  const auto trim = [this](std::size_t offset, Nanos begin) {
    return recorder_->keep_log_from(offset, begin);
  };
  return regions_->discard_old(run, trim) ? 0ns : std::min<Nanos>(pause, 200ms);
} catch (const std::exception&) {
  return 10s;
}

void Session::stop(std::optional<int> exit_status) {
  if (!recorder_) return;
  end(exit_status);
  if (stop_watching()) mend_folders();
  if (!folder_.empty() && !is_folder(folder_)) {
    warn(Warning{"marks-lost",
                 text("{} was removed during the run, with the recording and its regions. "
                      "The totals are unaffected.",
                      in_quotes(folder_.native()))});
  }
  const auto failure = recorder_->stop(exit_status);
  recorder_.reset();
  warn(failure);
  warn(marks_.close());
}

void Session::warn(const std::optional<Warning>& warning) {
  if (warning) recorder_ ? recorder_->warn(*warning) : tally_->warning(*warning);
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

TalliedRun Session::recorded_snapshot() {
  // Its files are read next, which cannot wait for the next look at them.
  if (recorder_ && storage_ && storage_->scratch() != nullptr) mend_folders();
  TalliedRun run = snapshot();
  if (!recorder_) return run;
  recorder_->flush();
  flush_marks();
  return run;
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
  window->wants_gpus = false;
  windows_->open(window);
  return window;
}

std::optional<Joules> Session::joules_of(WindowRecord& window) {
  // A sensor is long past an older one, and asking it again would hold up the caller.
  await(window.end.load() > clock_.time() - 500ms ? window.end.load() : 0ns);
  return windows_->joules(window);
}

TalliedRun Session::snapshot() {
  const auto result = [this] { return tally_->result(); };
  RunTally totals = recorder_ ? recorder_->inspect(result) : result();
  totals.live = recorder_ != nullptr;
  return {run_, std::move(totals)};
}

}  // namespace joulemark::detail::inline meter_folder
