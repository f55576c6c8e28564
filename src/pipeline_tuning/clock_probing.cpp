#include "pipeline_tuning/clock_probing.h"

#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

Nanos length_of(const std::shared_ptr<WindowRecord>& window) {
  return window->end.load() - window->start;
}

Json as_message(const RankProfile& profile) {
  Json rows = Json::array();
  for (const auto& [part, points] : profile) {
    for (const auto& [megahertz, time, joules] : points)
      rows.push_back({part, megahertz, time.count(), joules.value});
  }
  return rows;
}

RankProfile rank_profile_in(const nlohmann::json& rows) {
  RankProfile profile;
  for (const auto& row : rows)
    profile[row.at(0)].push_back({row.at(1), Nanos(row.at(2).get<std::int64_t>()), {row.at(3)}});
  return profile;
}

}  // namespace

ClockProbing::ClockProbing(Session& session, Clock& clock, const std::vector<int>& clocks,
                           Seconds length)
    : session_(session), clock_(clock), length_(nanos(length)) {
  for (const int megahertz : clocks) probes_.push_back({megahertz});
}

void ClockProbing::add(const TimedOperation& operation) {
  const int part = operation.operation.part();
  if (!step_.window)
    step_.window = session_.open_window(text("{} MHz", megahertz()), operation.start);
  session_.windows().close(
      *step_.operations.emplace_back(part, session_.open_window(text("{}", part), operation.start))
           .second,
      operation.end, false);
}

void ClockProbing::end_step(bool whole) {
  Step step = std::exchange(step_, {});
  if (!step.window) return;
  session_.windows().close(*step.window, step.operations.back().second->end, false);
  if (whole) probes_[current_].steps.push_back(std::move(step));
}

void ClockProbing::advance(Nanos time) {
  probed_ += time;
  if (probed_ < length_) return;
  probed_ = 0ns;
  ++current_;
}

// A GPU that waits in a collective spins, and draws more than an idle one. So half of the ranks
// come late, and then the other half.
std::shared_ptr<WindowRecord> ClockProbing::wait_for_others(const Gather& gather,
                                                            std::size_t rank) {
  std::shared_ptr<WindowRecord> waiting;
  for (const std::size_t late : {0, 1}) {
    const Nanos start = clock_.time();
    if (rank % 2 == late) clock_.sleep(length_);
    const bool alone = gather("").size() == 1;
    if (!alone && rank % 2 == late) continue;
    // The sensor may lag, and the ranks do not come and go at quite the same time.
    waiting = session_.open_window("", start + length_ * 3 / 10);
    session_.windows().close(*waiting, std::min(clock_.time(), start + length_) - length_ * 3 / 20,
                             false);
    if (alone) break;
  }
  return waiting;
}

Joules ClockProbing::joules_of(const std::shared_ptr<WindowRecord>& window) {
  if (const auto joules = length_of(window) >= 0ns ? session_.joules_of(*window) : std::nullopt)
    return *joules;
  throw Error("a GPU's energy could not be read while it was profiled", "See `joulemark doctor`");
}

ClockProbe ClockProbing::seen_in(const Probe& probe) {
  ClockProbe seen{probe.megahertz};
  for (const Step& step : probe.steps) {
    seen.time += length_of(step.window);
    seen.joules += joules_of(step.window);
    for (const auto& [part, window] : step.operations) {
      seen.parts[part].times.push_back(length_of(window));
      seen.parts[part].joules += joules_of(window);
    }
  }
  return seen;
}

MeasuredProfile ClockProbing::finish(const Gather& gather, std::size_t rank, int stages,
                                     const std::vector<int>& clocks) {
  const std::shared_ptr<WindowRecord> waiting = wait_for_others(gather, rank);
  const auto messages = from_all_ranks(gather, [&] {
    std::vector<ClockProbe> seen;
    for (const Probe& probe : probes_) seen.push_back(seen_in(probe));
    const Watts blocking = joules_of(waiting) / length_of(waiting);
    return Json{{"blocking", blocking.value}, {"rows", as_message(rank_profile(seen, blocking))}};
  });
  std::vector<RankProfile> ranks;
  Watts blocking;
  for (const auto& message : messages) {
    ranks.push_back(rank_profile_in(message.at("rows")));
    blocking.value += message.at("blocking").get<double>() / static_cast<double>(messages.size());
  }
  return {job_profile(ranks, stages, clocks, blocking), blocking};
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
