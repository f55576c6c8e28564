#include "api/session.h"

#include "format/log_reader.h"
#include "record/job.h"

namespace joulemark::detail {
namespace {

/// A run of this process. Its header is in memory, and its events are on disk if they fitted.
class OwnRun final : public Run {
 public:
  OwnRun(Header header, Path folder) : header_(std::move(header)), folder_(std::move(folder)) {}

  [[nodiscard]] const Header& header() const override { return header_; }

  std::vector<Warning> replay(Sink& sink) const override {
    const Path log = folder_ / log_name;
    const auto run = !folder_.empty() && path_exists(log) ? open_log(log) : nullptr;
    return run ? run->replay(sink) : std::vector<Warning>{};
  }

 private:
  Header header_;
  Path folder_;
};

}  // namespace

Session::Session(Selection selection, const Settings& settings, Storage& storage,
                 std::vector<std::string> command)
    : folder_(storage.add_run(selection.warnings)) {
  Recorder& recorder =
      recorder_.emplace(std::move(selection),
                        Header{.rank = launcher_rank(),
                               .command = std::move(command),
                               .labels = settings.labels,
                               .interval = settings.interval.value_or(Settings::default_interval)});
  header_ = std::make_shared<Header>(recorder.header());
  tally_ = std::make_unique<Tally>(*header_);
  recorder.start(*tally_, folder_.empty() ? Path() : folder_ / log_name);
}

void Session::stop(std::optional<int> exit_status) {
  if (!recorder_) return;
  log_failure_ = recorder_->stop(exit_status);
  recorder_.reset();
}

void Session::read_now() {
  if (recorder_) recorder_->read_now();
}

TalliedRun Session::snapshot() {
  Header header = *header_;
  if (log_failure_) header.warnings.push_back(*log_failure_);
  const auto result = [this] { return tally_->result(); };
  RunTally totals = recorder_ ? recorder_->inspect(result) : result();
  totals.live = recorder_.has_value();
  return {std::make_shared<OwnRun>(std::move(header), folder_), std::move(totals)};
}

}  // namespace joulemark::detail
