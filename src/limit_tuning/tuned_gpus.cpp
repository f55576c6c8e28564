#include "limit_tuning/tuned_gpus.h"

#include "base/json.h"
#include "base/text.h"
#include "control/tunable.h"

namespace joulemark::detail::inline limit_tuning_folder {

TunedGpus::TunedGpus(const TuningHost& host) : gather_(host.gather) {
  const std::string self = unique_suffix();
  std::vector<Device> gpus;
  const auto ranks = from_all_ranks(gather_, [&] {
    gpus = tunable(host.find());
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
  const auto granted = from_all_ranks(gather_, [&] {
    Json listed = Json::array();
    if (controls.empty()) return listed;
    for (const auto& [found, least, most] :
         lease_.emplace(controls, LeaseClient::Setting::limit, host.start_guardian).grants())
      listed.push_back({found, least, most});
    return listed;
  });
  for (const auto& rank : granted) {
    for (const auto& grant : rank) grants_.push_back({grant.at(0), grant.at(1), grant.at(2)});
  }
}

std::vector<Watts> TunedGpus::limits(int step) const {
  using Grant = LeaseClient::Grant;
  const int highest = std::ranges::max(grants_, {}, &Grant::found).found;
  const int most = std::ranges::max(grants_, {}, &Grant::most).most;
  // AMD's driver allows limits down to zero.
  const int least = std::max(std::ranges::min(grants_, {}, &Grant::least).least, highest / 4);
  std::vector<Watts> limits;
  for (int watts = highest; watts == highest || watts >= least; watts -= step) {
    if (watts == highest || watts <= most) limits.push_back({static_cast<double>(watts)});
  }
  return limits;
}

Watts TunedGpus::max_watts() const {
  Watts sum;
  for (const LeaseClient::Grant& grant : grants_) sum.value += grant.found;
  return sum;
}

void TunedGpus::set_limit(Watts limit) {
  try {
    if (lease_ && std::exchange(limit_, limit) != limit) lease_->set_limit(limit);
  } catch (const Error& error) {
    failure_ = error;
  }
}

StepTotals TunedGpus::combine(const StepTotals& here) {
  const auto ranks = from_all_ranks(gather_, [&] {
    if (failure_) throw Error(*failure_);
    if (lease_ && !lease_->limit_stands()) limit_.reset();
    const bool valid = here.steps > 0 && (!lease_ || limit_);
    return valid
               ? Json{here.steps, here.joules.value / here.steps, here.seconds.count() / here.steps}
               : Json{0, 0, 0};
  });
  StepTotals step{.steps = here.steps};
  for (const auto& rank : ranks) {
    step = {std::min(step.steps, rank.at(0).get<double>()), step.joules + Joules{rank.at(1)},
            std::max(step.seconds, Seconds(rank.at(2).get<double>()))};
  }
  if (step.joules <= Joules{} || step.seconds <= Seconds{}) return {};
  return {step.steps, step.joules * step.steps, step.seconds * step.steps};
}

void TunedGpus::release() {
  if (auto lease = std::exchange(lease_, std::nullopt)) lease->release();
}

}  // namespace joulemark::detail::inline limit_tuning_folder
