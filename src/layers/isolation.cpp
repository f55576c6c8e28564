#include "layers/isolation.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "model/device.h"
#include "model/marks.h"
#include "regions/resolution.h"
#include "report/own_parts.h"

namespace joulemark::detail::inline layers_folder {
namespace {

/// How far a layer's power alone may be expected to differ from its power among the others, for
/// caches and heat are not the same. It is an assumption.
constexpr double replay_doubt = 0.03;
constexpr double unlike_doubt = 0.3;

Joules sum_of(const std::map<std::string, Joules>& devices) {
  Joules sum;
  for (const auto& entry : devices) sum += entry.second;
  return sum;
}

double relative_error(const RegionReport& region) {
  return region.joules > Joules{}
             ? region.error_joules.value_or(Joules{}) / region.joules.value_or(Joules{})
             : 1;
}

/// A replay that takes another time for each call does other work than the mean watched call, on
/// inputs of another size perhaps, and so may draw another power.
bool is_unlike(Seconds replayed, Seconds watched) {
  constexpr Seconds cost_of_hooks = 100us;
  return std::max(replayed, watched) > 1.5 * std::min(replayed, watched) + cost_of_hooks;
}

class Isolation {
 public:
  Isolation(Report watched, const Report& replayed, const Replays& replays)
      : report_(std::move(watched)),
        before_(own_parts(report_)),
        after_(before_),
        alone_(before_.size()),
        unlike_(before_.size()),
        in_pass_(before_.size()),
        kept_(before_.size()) {
    std::map<std::string, const RegionReport*> by_name;
    for (const RegionReport& region : replayed.regions) {
      if (region.joules && region.seconds > 0s) by_name[region.name] = &region;
    }
    for (std::size_t index = 0; index < before_.size(); ++index) {
      const RegionReport& region = report_.regions[index];
      const auto parent = before_[index].parent;
      in_pass_[index] =
          region.phase == model_phase || (parent && in_pass_[*parent] && !region.phase.empty());
      const auto replay =
          replays.find({region.name, region.phase == "recompute" ? "forward" : region.phase});
      if (in_pass_[index] && !region.module_type.empty() && replay != replays.end() &&
          by_name.contains(replay->second.first)) {
        alone_[index] = by_name[replay->second.first];
        unlike_[index] =
            is_unlike(alone_[index]->seconds / static_cast<double>(replay->second.second),
                      region.seconds / static_cast<double>(region.count));
      }
      if (in_pass_[index]) pass_time_ += before_[index].seconds;
      if (alone_[index] != nullptr) replayed_time_ += before_[index].seconds;
      if (region.phase == model_phase)
        pass_doubt_ += relative_error(region) * region.seconds.count();
    }
    if (pass_time_ > 0s) pass_doubt_ /= pass_time_.count();
  }

  Report apply() && {
    if (replayed_time_ == 0s) return std::move(report_);
    const std::vector<RegionReport> watched = report_.regions;
    do {
      report_.regions = watched;
      after_ = before_;
      predicted_.assign(watched.size() + 1, {});
      scaled_ = predicted_;
      for (const DeviceReport& device : report_.devices) {
        if (device.in_total && device.joules > Joules{})
          share_out(device.id, device.joules.value_or(Joules{}));
      }
      rebuild_regions();
      judge_regions(watched);
    } while (keep_better(watched));
    explain();
    return std::move(report_);
  }

 private:
  /// Notes the regions that watching measured better, and returns whether there are new ones.
  bool keep_better(const std::vector<RegionReport>& watched) {
    bool any = false;
    for (std::size_t index = 0; index < watched.size(); ++index) {
      if (!in_pass_[index] || kept_[index] || watched[index].phase == model_phase) continue;
      // One that is unresolved may be so for a reason that its error does not show.
      const double error = relative_error(watched[index]);
      kept_[index] = (watched[index].resolved || error > 0.05) &&
                     !mostly_estimated(watched[index]) &&
                     error < relative_error(report_.regions[index]);
      any = any || kept_[index];
    }
    return any;
  }

  /// The innermost kept region around it, or itself. Each holds on to its watched energy, and
  /// shares that out. One past the last region stands for the passes.
  [[nodiscard]] std::size_t holder_of(std::size_t index) const {
    for (std::optional<std::size_t> at = index; at; at = before_[*at].parent) {
      if (kept_[*at]) return *at;
    }
    return kept_.size();
  }

  [[nodiscard]] std::optional<Watts> power_alone(std::size_t index, const std::string& id) const {
    const RegionReport* replay = alone_[index];
    const auto joules =
        replay != nullptr && replay->devices.contains(id) ? replay->devices.at(id) : std::nullopt;
    return joules ? std::optional(*joules / replay->seconds) : std::nullopt;
  }

  /// Sets the own parts within passes from the replays, and returns their sum.
  Joules predict(const std::string& id, Watts otherwise) {
    Watts highest = otherwise;
    for (std::size_t index = 0; index < after_.size(); ++index)
      highest = std::max(highest, power_alone(index, id).value_or(Watts{}));
    std::vector<Joules> within(after_.size());
    Joules sum;
    for (std::size_t index = after_.size(); index-- > 0;) {
      if (!in_pass_[index]) continue;
      OwnPart& part = after_[index];
      // A module that has children was replayed with them.
      const auto alone = power_alone(index, id);
      const Joules self = alone
                              ? std::clamp(*alone * report_.regions[index].seconds - within[index],
                                           Joules{}, highest * 1.25 * part.seconds)
                              : otherwise * part.seconds;
      sum += part.devices[id] = self;
      if (part.parent) within[*part.parent] += self + within[index];
    }
    return sum;
  }

  void share_out(const std::string& id, Joules total) {
    Joules watched;
    for (std::size_t index = 0; index < before_.size(); ++index) {
      if (in_pass_[index]) watched += before_[index].devices[id];
    }
    const Joules predicted = predict(id, watched / pass_time_);
    // Where the sensor could not tell the passes from the time between them, the replays help.
    const double doubt = replay_doubt + 0.5 * (1 - replayed_time_ / pass_time_);
    const double weight = pass_doubt_ * pass_doubt_ / (pass_doubt_ * pass_doubt_ + doubt * doubt);
    const Joules passes =
        watched < total ? std::min(watched + (predicted - watched) * weight, total) : total;
    std::vector<Joules> wanted(predicted_.size());
    std::vector<Joules> found(predicted_.size());
    for (std::size_t index = 0; index < after_.size(); ++index) {
      if (!in_pass_[index]) continue;
      wanted[holder_of(index)] += before_[index].devices[id];
      found[holder_of(index)] += after_[index].devices[id];
    }
    Joules& free = wanted.back();
    const Joules added = found.back() > Joules{} ? std::max(passes - watched, free * -1) : Joules{};
    free += added;
    const double outside = watched < total ? (total - watched - added) / (total - watched) : 1;
    for (std::size_t index = 0; index < after_.size(); ++index) {
      Joules& self = after_[index].devices[id];
      const std::size_t holder = holder_of(index);
      if (!in_pass_[index]) {
        self = self * outside;
      } else {
        self = found[holder] > Joules{} ? self * (wanted[holder] / found[holder])
                                        : before_[index].devices[id];
      }
    }
    for (std::size_t holder = 0; holder < wanted.size(); ++holder) {
      predicted_[holder] += found[holder];
      scaled_[holder] += wanted[holder];
    }
  }

  void rebuild_regions() {
    std::vector<std::map<std::string, Joules>> wholes(after_.size());
    Joules marked;
    for (std::size_t index = after_.size(); index-- > 0;) {
      RegionReport& region = report_.regions[index];
      const Joules own_before = sum_of(before_[index].devices);
      const Joules self = sum_of(after_[index].devices);
      // It may share its time with an unrelated region, and goes on doing so.
      if (region.self_joules)
        marked += region.self_joules.emplace(
            own_before > Joules{} ? self * std::min(*region.self_joules / own_before, 1.0) : self);
      region.joules = region.measured_joules = region.estimated_joules = std::nullopt;
      for (const DeviceReport& device : report_.devices) {
        auto& joules = region.devices[device.id];
        // Parts and the platform were not shared out anew, and would no longer fit.
        if (!device.in_total && in_pass_[index]) joules.reset();
        if (!device.in_total || !joules) continue;
        const Joules whole =
            joules.emplace(wholes[index][device.id] + after_[index].devices[device.id]);
        add_part(region, whole, device.method == Method::estimate);
        if (const auto parent = after_[index].parent) wholes[*parent][device.id] += whole;
      }
    }
    const Joules total = report_.joules.value_or(Joules{});
    for (RegionReport& region : report_.regions) {
      if (region.self_joules && marked > total)
        region.self_joules = *region.self_joules * (total / marked);
    }
    report_.unmarked_joules = std::max(total - marked, Joules{});
  }

  /// Of the replays' power, in the regions of one holder.
  [[nodiscard]] double scale(std::size_t holder) const {
    return predicted_[holder] > Joules{} ? scaled_[holder] / predicted_[holder] : 1;
  }

  void judge_regions(const std::vector<RegionReport>& watched) {
    std::vector<Joules> errors(after_.size());
    std::vector<Seconds> replayed(after_.size());
    for (std::size_t index = after_.size(); index-- > 0;) {
      if (!in_pass_[index]) continue;
      RegionReport& region = report_.regions[index];
      const RegionReport* alone = alone_[index];
      const Joules joules = region.joules.value_or(Joules{});
      if (kept_[index]) {
        errors[index] = joules * relative_error(watched[index]);
        replayed[index] = 0s;
      } else if (alone != nullptr) {
        errors[index] = joules * std::hypot(relative_error(*alone),
                                            unlike_[index] ? unlike_doubt : replay_doubt,
                                            scale(holder_of(index)) - 1);
        replayed[index] = region.seconds;
      } else {
        errors[index] += sum_of(after_[index].devices) * 0.5;
      }
      region.isolated = replayed[index] > region.seconds / 2;
      // The passes as a whole were also measured.
      if (region.phase == model_phase)
        errors[index] = std::min(errors[index], joules * pass_doubt_);
      region.error_joules = errors[index];
      region.resolved = joules > Joules{} && Resolution::tolerable(errors[index], joules) &&
                        !mostly_estimated(region);
      if (const auto parent = after_[index].parent) {
        errors[*parent] += errors[index];
        replayed[*parent] += replayed[index];
      }
    }
  }

  void explain() {
    std::erase_if(report_.warnings, [](const Warning& warning) {
      return warning.code == "region-unresolved" || warning.code == "region-too-short" ||
             warning.code == "region-averaged";
    });
    Joules predicted;
    Joules scaled;
    Seconds isolated{};
    for (std::size_t index = 0; index < predicted_.size(); ++index) {
      predicted += predicted_[index];
      scaled += scaled_[index];
      if (index < kept_.size() && alone_[index] != nullptr && !kept_[index])
        isolated += before_[index].seconds;
    }
    report_.warnings.push_back(
        {"isolated",
         text("Layers marked as isolated have the power that they drew when replayed "
              "alone, times about {:.3f} to fit the measured passes. They cover {:.0f}% of "
              "the passes' time. The others keep what was measured in training if its error is "
              "smaller, and otherwise have the passes' mean power.",
              predicted > Joules{} ? scaled / predicted : 1, 100 * (isolated / pass_time_))});
    Seconds unlike_time{};
    for (std::size_t index = 0; index < unlike_.size(); ++index) {
      if (unlike_[index] && !kept_[index]) unlike_time += before_[index].seconds;
    }
    if (unlike_time > 0.01 * pass_time_) {
      report_.warnings.push_back(
          {"replay-unlike",
           text("Layers with {:.0f}% of the passes' time took much more or less time alone than in "
                "their mean watched call, so their power may differ too, and they are unresolved. "
                "If the inputs vary in size, profile passes of one size.",
                100 * (unlike_time / pass_time_))});
    }
    if (!std::ranges::all_of(report_.regions, &RegionReport::resolved)) {
      report_.warnings.push_back({"region-unresolved",
                                  "Regions marked as unresolved were not replayed, or their error "
                                  "is above 5% all the same."});
    }
  }

  Report report_;
  std::vector<OwnPart> before_;
  std::vector<OwnPart> after_;
  std::vector<const RegionReport*> alone_;  ///< Each one's replay, or null.
  std::vector<bool> unlike_;
  std::vector<bool> in_pass_;
  std::vector<bool> kept_;  ///< Its watched figure is the better one.
  Seconds pass_time_{};
  Seconds replayed_time_{};
  double pass_doubt_ = 0;          ///< The relative error of the passes' watched energy.
  std::vector<Joules> predicted_;  ///< These two are by holder.
  std::vector<Joules> scaled_;
};

}  // namespace

Report with_isolation(Report watched, const Report& replayed, const Replays& replays) {
  return Isolation(std::move(watched), replayed, replays).apply();
}

}  // namespace joulemark::detail::inline layers_folder
