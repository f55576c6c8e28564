#include "setting_tuning/tuned_gpus.h"

#include "base/json.h"
#include "base/text.h"
#include "control/tunable.h"

namespace joulemark::detail::inline setting_tuning_folder {

TunedGpus::TunedGpus(const TuningHost& host, Knob knob)
    : gather_(host.gather),
      knob_(knob),
      named_(host.choice == TuningHost::Choice::named),
      processes_(ranks_here(gather_)) {
  const std::string self = unique_suffix();
  std::vector<Device> gpus;
  const auto ranks = from_all_ranks(gather_, [&] {
    gpus = tunable(host, processes_);
    Json listed = Json::array();
    for (const Device& gpu : gpus)
      listed.push_back({{"key", job_wide_key(gpu)},
                        {"name", gpu.info.name},
                        {"probe", probe_length_for(gpu).count()}});
    return Json{{"rank", self}, {"gpus", listed}};
  });
  leads_ = ranks.front().at("rank") == self;
  std::map<std::string, std::string> holders;
  std::map<std::string, int> models;
  for (const auto& rank : ranks) {
    for (const auto& gpu : rank.at("gpus")) {
      if (holders.try_emplace(gpu.at("key"), rank.at("rank")).second) ++models[gpu.at("name")];
      shortest_probe_ = std::max(shortest_probe_, Seconds(gpu.at("probe").get<double>()));
    }
  }
  for (const auto& [name, count] : models)
    description_ += text("{}{} x {}", description_.empty() ? "" : ", ", count, name);

  std::vector<std::shared_ptr<GpuControl>> controls;
  for (const Device& gpu : gpus) {
    if (holders[job_wide_key(gpu)] != self) continue;
    held_.push_back(gpu);
    controls.push_back(gpu.control);
  }
  for (const auto& rank : from_all_ranks(gather_, [&] {
         if (!controls.empty()) lease_ = std::make_unique<LeaseClient>(controls, knob, host);
         double watts = 0;
         int top = 0;
         for (const auto& control : controls) {
           watts += std::floor(control->limits().current.value);
           if (knob == Knob::clock) top = std::max(top, control->clocks().front());
         }
         return Json{watts, top};
       })) {
    max_watts_ += {rank.at(0)};
    top_clock_ = std::max(top_clock_, rank.at(1).get<int>());
  }
}

void TunedGpus::watch_clocks() {
  try {
    if (lease_) lease_->watch_clocks();
  } catch (const Error& error) {
    failure_ = error;
  }
}

Ladder TunedGpus::ladder(int step) const {
  int highest = 0;
  int most = 0;
  int least = std::numeric_limits<int>::max();
  for (const auto& rank : from_all_ranks(gather_, [&] {
         if (failure_) throw Error(*failure_);
         Json listed = Json::array();
         for (const auto& grant : lease_ ? lease_->grants() : std::vector<LeaseClient::Grant>())
           listed.push_back({grant.found, grant.least, grant.most});
         return listed;
       })) {
    for (const auto& grant : rank) {
      highest = std::max(highest, grant.at(0).get<int>());
      least = std::min(least, grant.at(1).get<int>());
      most = std::max(most, grant.at(2).get<int>());
    }
  }
  // Clocks count from the top, so that each run has the same ones. AMD's driver allows limits down
  // to zero, and no work is cheapest at a low clock.
  const int top = knob_ == Knob::limit ? highest : top_clock_;
  least = std::max(least, knob_ == Knob::limit ? top / 4 : top * 2 / 5);
  std::vector<double> settings{static_cast<double>(highest)};
  for (int setting = top - step; setting >= least; setting -= step) {
    if (setting <= most && setting <= highest - step / 2) settings.push_back(setting);
  }
  if (settings.size() > 1) return {knob_, settings};
  throw Error(text("no {} is allowed at a step of {} below {}", noun_of(knob_),
                   setting_text(knob_, step), setting_text(knob_, highest)),
              "Try a smaller step, or ask an administrator for a wider range");
}

void TunedGpus::set(std::optional<double> setting) {
  if (!lease_ || (std::exchange(setting_, setting) == setting && !stale_)) return;
  stale_ = false;
  try {
    setting ? lease_->set(static_cast<int>(*setting)) : lease_->lift();
  } catch (const Error& error) {
    failure_ = error;
  }
}

TimedTotals TunedGpus::combine(const TimedTotals& here) {
  const auto ranks = from_all_ranks(gather_, [&] {
    if (failure_) throw Error(*failure_);
    for (const Device& gpu : held_) {
      if (!named_) check_unshared(gpu, processes_);
    }
    stale_ = lease_ && !lease_->stands();
    const double steps = stale_ ? 0 : here.sum.steps;
    const double each = steps > 0 ? 1 / steps : 0;
    return Json{steps,
                each * here.sum.joules.value,
                each * here.sum.seconds.count(),
                each * here.work,
                each * here.squares,
                each * here.squares_by_work};
  });
  TimedTotals step{{here.sum.steps}};
  for (const auto& rank : ranks) {
    const auto [steps, joules, length, work, squares, by_work] = rank.get<std::array<double, 6>>();
    step = {{std::min(step.sum.steps, steps), step.sum.joules + Joules{joules},
             std::max(step.sum.seconds, Seconds(length))},
            step.work + work,
            std::max(step.squares, squares),
            std::max(step.squares_by_work, by_work)};
  }
  const double steps = step.sum.seconds > Seconds{} ? step.sum.steps : 0;
  return {{steps, step.sum.joules * steps, step.sum.seconds * steps},
          step.work * steps,
          step.squares * steps,
          step.squares_by_work * steps};
}

void TunedGpus::release() {
  if (const auto lease = std::move(lease_)) lease->release();
}

}  // namespace joulemark::detail::inline setting_tuning_folder
