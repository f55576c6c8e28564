#include "setting_tuning/marked_tuner.h"

#include "base/quantile.h"
#include "base/text.h"

namespace joulemark::detail::inline setting_tuning_folder {

MarkedTuner::MarkedTuner(TuningOptions options, TuningHost host, std::string step_name)
    : clock_(*host.clock),
      step_name_(std::move(step_name)),
      tuner_(std::move(options), std::move(host),
             {.windows = [this](const auto& ids, std::size_t kind) { return windows_(ids, kind); },
              .time = [this] { return time_; }}) {}

void MarkedTuner::start(Session& session) {
  if (!tuner_.active()) return;
  windows_ = StepMeter::windows_of(session, [this] { return time_; });
  if (session.marks().folder().empty()) return;
  const auto steps = std::make_shared<StepFollower>(session.marks().folder(), step_name_);
  following_ = clock_.repeat([this, steps] { return follow(*steps); }, 0ns);
}

Nanos MarkedTuner::follow(StepFollower& steps) {
  const Nanos begin = clock_.time();
  const std::vector<StepFollower::Edge> edges = steps.poll();
  const Nanos took = clock_.time() - begin;
  for (const StepFollower::Edge& edge : edges) take(edge);
  return std::max<Nanos>(50ms, 20 * took);  // A script leaves a file for each mark.
}

/// An evaluation or a checkpoint is rare, long, and outside the region. A gap that follows every
/// step is a wait for data, or for the GPU.
bool MarkedTuner::follows_pause(Nanos begin) {
  constexpr std::size_t remembered = 9;
  if (begun_ == 0ns) return false;
  periods_.push_back(begin - begun_);
  if (periods_.size() > remembered) periods_.pop_front();
  const Nanos usual = median(std::vector(periods_.begin(), periods_.end()));
  return ended_ > begun_ && begin - ended_ > std::max<Nanos>(100ms, 5 * usual);
}

void MarkedTuner::take(const StepFollower::Edge& edge) {
  if (edge.work > 0) {
    tuner_.add_work(edge.work);
    return;
  }
  if (!edge.begins) {
    ended_ = edge.time;
    return;
  }
  if (follows_pause(edge.time)) {
    time_ = ended_;
    tuner_.pause();
  }
  time_ = begun_ = edge.time;
  tuner_.step();
}

MarkedTuner::~MarkedTuner() {
  try {
    finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the guardian restores what is left.
  }
}

void MarkedTuner::finish() {
  following_.reset();
  tuner_.finish();
}

TuningReport MarkedTuner::report() const {
  TuningReport report = tuner_.report();
  if (const auto warning = lack_of_steps()) {
    report.highest = 0;
    report.standing = {};
    report.warnings.push_back(*warning);
  }
  return report;
}

std::optional<Warning> MarkedTuner::lack_of_steps() const {
  if (begun_ > 0ns || !windows_) return std::nullopt;
  return Warning{"no-steps",
                 text("The command marked no region {}, so nothing was tuned. Mark each step "
                      "as docs/regions.md shows, or name its region with --step. Under a trainer, "
                      "use its Adapter instead.",
                      in_quotes(step_name_))};
}

}  // namespace joulemark::detail::inline setting_tuning_folder
