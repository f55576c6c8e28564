#include "meter/session.h"

#include "format/log_reader.h"
#include "format/mark_reader.h"
#include "record/launch.h"

namespace joulemark::detail {
namespace {

/// A run of this process. Its header is in memory, and its events are on disk if they fitted.
class OwnRun final : public Run {
 public:
  OwnRun(Header header, Path folder, std::shared_ptr<Storage> storage)
      : header_(std::move(header)), folder_(std::move(folder)), storage_(std::move(storage)) {}

  [[nodiscard]] const Header& header() const override { return header_; }

  std::vector<Warning> read_events(Sink& sink) const override {
    const Path log = folder_ / log_name;
    const auto run = !folder_.empty() && path_exists(log) ? open_log(log) : nullptr;
    return run ? run->read_events(sink) : std::vector<Warning>{};
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    if (!folder_.empty()) read_mark_files(folder_, extent, marks);
  }

 private:
  Header header_;
  Path folder_;
  std::shared_ptr<Storage> storage_;  ///< Keeps a temporary folder in place.
};

}  // namespace

Session::Session(Selection selection, const Settings& settings, std::shared_ptr<Storage> storage,
                 std::vector<std::string> command, const Follower& follower)
    : storage_(std::move(storage)),
      folder_(storage_->add_run(selection.warnings)),
      marks_(folder_, settings.output.empty()) {
  const Launch launch = Launch::current();
  Header header{.rank = launch.rank,
                .command = std::move(command),
                .labels = settings.labels,
                .interval = settings.interval.value_or(Settings::default_interval),
                .ranks = launch.ranks,
                .launch = launch.step};
  recorder_ = std::make_unique<Recorder>(std::move(selection), std::move(header));
  header_ = recorder_->header();
  tally_ = std::make_unique<Tally>(header_);
  std::vector<Sink*> sinks{tally_.get()};
  if (follower.sink_for) sinks.push_back(&follower.sink_for(header_));
  recorder_->start(std::move(sinks), folder_.empty() ? Path() : folder_ / log_name,
                   [this, regularly = follower.regularly] {
                     flush_marks();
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

TalliedRun Session::snapshot() {
  Header header = header_;
  header.warnings.insert(header.warnings.end(), late_warnings_.begin(), late_warnings_.end());
  const auto result = [this] { return tally_->result(); };
  RunTally totals = recorder_ ? recorder_->inspect(result) : result();
  totals.live = recorder_ != nullptr;
  return {std::make_shared<OwnRun>(std::move(header), folder_, storage_), std::move(totals)};
}

}  // namespace joulemark::detail
