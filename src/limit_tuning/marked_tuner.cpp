#include "limit_tuning/marked_tuner.h"

#include "base/text.h"

namespace joulemark::detail {

MarkedTuner::MarkedTuner(TuningOptions options, const std::vector<Device>& devices,
                         std::string step_name, std::function<void(const Warning&)> warn)
    : step_name_(std::move(step_name)),
      tuning_(std::move(options), loop(std::move(warn)), [&] { return devices; }) {}

TuningLoop MarkedTuner::loop(std::function<void(const Warning&)> warn) {
  const auto open = [this](const std::vector<std::string>& ids) {
    open_ = std::make_shared<WindowRecord>();
    open_->name = step_name_;
    open_->start = time_;
    const std::vector<DeviceInfo>& devices = book_->header().devices;
    for (const std::string& id : ids)
      open_->devices.push_back(std::ranges::find(devices, id, &DeviceInfo::id) - devices.begin());
    book_->open(open_);
  };
  const auto close = [this](bool keep) {
    book_->close(*open_, time_, !keep);
    if (keep) kept_.push_back(open_);
  };
  return {open, close, [this] { return collect(); },
          [](const std::string& message) { return std::vector{message}; }, std::move(warn)};
}

std::optional<std::pair<Joules, Seconds>> MarkedTuner::collect() {
  std::pair<Joules, Seconds> sum;
  if (!kept_.empty()) session_->await(kept_.back()->end);
  for (const auto& window : std::exchange(kept_, {})) {
    const WindowResult& result = book_->result(*window);
    if (std::ranges::count(result.warnings, "region-gap", &Warning::code) > 0) return std::nullopt;
    for (const auto& device : result.devices) sum.first += device.second.value_or(Joules{});
    sum.second += window->end.load() - window->start;
  }
  return sum;
}

Session::Follower MarkedTuner::follower() {
  if (!tuning_.active()) return {};
  return {[this](const Header& header) -> Sink& {
            return *(book_ = std::make_unique<WindowBook>(header));
          },
          [this] { book_->upkeep(now()); }};
}

void MarkedTuner::start(Session& session) {
  session_ = &session;
  if (tuning_.active() && !session.marks().folder().empty())
    thread_ = std::thread([this] { follow(); });
}

void MarkedTuner::follow() {
  StepFollower steps(session_->marks().folder(), step_name_);
  for (Nanos wait{}; stopping_.rings() == 0 && tuning_.active(); stopping_.sleep(0, wait)) {
    const Nanos begin = now();
    const std::vector<StepFollower::Edge> edges = steps.poll();
    wait = std::max<Nanos>(50ms, 20 * (now() - begin));  // A script leaves a file for each mark.
    for (const StepFollower::Edge& edge : edges) take(edge);
  }
}

/// An evaluation or a checkpoint is rare, long, and outside the region. A gap that follows every
/// step is a wait for data, or for the GPU.
bool MarkedTuner::follows_pause(Nanos begin) {
  constexpr std::size_t remembered = 9;
  if (begun_ == 0ns) return false;
  periods_.push_back(begin - begun_);
  if (periods_.size() > remembered) periods_.pop_front();
  std::vector sorted(periods_.begin(), periods_.end());
  std::ranges::sort(sorted);
  const Nanos usual = sorted[(sorted.size() - 1) / 2];
  return ended_ > begun_ && begin - ended_ > std::max<Nanos>(100ms, 5 * usual);
}

void MarkedTuner::take(const StepFollower::Edge& edge) {
  if (!edge.begins) {
    ended_ = edge.time;
    return;
  }
  if (follows_pause(edge.time)) {
    time_ = ended_;
    tuning_.pause();
  }
  time_ = begun_ = edge.time;
  if (edge.time > changed_ && tuning_.step()) changed_ = now();
}

void MarkedTuner::finish() {
  stopping_.ring();
  if (thread_.joinable()) thread_.join();
  tuning_.finish();
}

TuningReport MarkedTuner::report() const {
  TuningReport report = tuning_.report();
  if (begun_ > 0ns || report.gpus.empty() || !book_) return report;
  report.result = {};
  report.warnings.push_back(
      {"no-steps", text("The command marked no region {}, so nothing was tuned. Mark each step "
                        "as docs/regions.md shows, or name its region with --step.",
                        in_quotes(step_name_))});
  return report;
}

}  // namespace joulemark::detail
