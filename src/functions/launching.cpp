#include "functions/launching.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace joulemark::detail::inline functions_folder {
namespace {

/// How far the time of a sample may be from what the sampler and the beacons make of it.
constexpr Nanos timing_error = 500us;

/// Where one launcher's work gave way to the next one's, as a time of launching.
Nanos handover(const Sighting& before, const Sighting& after) {
  // Between two that do not touch, a stack was seen that launched nothing.
  const Nanos guess = after.stay.start > before.stay.end
                          ? before.stay.end + (before.from - before.stay.start)
                          : after.stay.start;
  return std::min(std::max(guess, before.until), after.from);
}

/// Visits those of `times` that overlap a claim. They are in order, and do not overlap each other.
template <class Visit>
void during(const Claim& claim, const std::vector<Claim>& times, Visit visit) {
  for (auto time = std::ranges::upper_bound(times, claim.start, {}, &Claim::end);
       time != times.end() && time->start < claim.end; ++time)
    visit(*time);
}

std::vector<Claim> without(const std::vector<Claim>& claims, const std::vector<Claim>& times) {
  std::vector<Claim> rest;
  for (const Claim& claim : claims) {
    Claim left = claim;
    during(claim, times, [&](const Claim& time) {
      if (time.start > left.start) rest.emplace_back(left).end = time.start;
      left.start = time.end;
    });
    if (left.start < left.end) rest.push_back(left);
  }
  return rest;
}

void add_overlaps(const std::vector<Claim>& claims, const Claims& all_times,
                  std::vector<double>& by_stack) {
  for (const std::vector<Claim>& times : all_times) {
    for (const Claim& claim : claims) {
      during(claim, times, [&](const Claim& time) {
        by_stack[claim.stack] +=
            seconds(std::min(claim.end, time.end) - std::max(claim.start, time.start));
      });
    }
  }
}

}  // namespace

/// A time for which the GPU ran without a break.
struct Launching::Spell {
  static std::vector<Spell> all_in(std::span<const QueuedWork> queued) {
    constexpr Nanos least_break = 1ms;  // Beacons themselves leave smaller gaps.
    std::vector<Spell> spells;
    for (std::size_t first = 0, next = 1; first < queued.size(); ++next) {
      if (next < queued.size() && queued[next].ran_from - queued[next - 1].ran_until < least_break)
        continue;
      spells.push_back({queued.subspan(first, next - first)});
      first = next;
    }
    return spells;
  }

  [[nodiscard]] auto launched_after(Nanos time) const {
    return std::ranges::upper_bound(work, time, {}, &QueuedWork::launched_until);
  }

  /// When the GPU was done with what had been launched by a time.
  [[nodiscard]] Nanos ran_by(Nanos time) const {
    const auto next = launched_after(time);
    if (next == work.end()) return work.back().ran_until;
    const Nanos from = next == work.begin() ? next->ran_from : std::prev(next)->ran_until;
    const double part =
        Seconds(time - next->launched_from) / (next->launched_until - next->launched_from);
    return from + nanos(Seconds(next->ran_until - from) * std::max(part, 0.0));
  }

  /// The seconds of work that a sighting stands for, if it was `later` than it says.
  [[nodiscard]] double credit(const Sighting& seen, Nanos later = 0ns) const {
    const double rate =
        Seconds(ran_by(seen.until + later) - ran_by(seen.from + later)) / (seen.until - seen.from);
    return seen.share * rate * seconds(seen.stay.end - seen.stay.start);
  }

  /// Whether the beacons were too far apart to tell a sighting from its neighbors.
  [[nodiscard]] bool is_coarse_at(const Sighting& seen) const {
    const auto next = launched_after(seen.from);
    return next != work.end() && next->launched_from <= seen.from &&
           next->launched_until - next->launched_from >
               std::max<Nanos>(8ms, seen.until - seen.from);
  }

  /// If not, the running function is the launching one.
  [[nodiscard]] bool fell_behind() const {
    return std::ranges::any_of(
        work, [](const QueuedWork& part) { return part.ran_until - part.launched_until > 2ms; });
  }

  std::span<const QueuedWork> work;
  std::vector<const Sighting*> launchers;
};

void Launching::add(const std::vector<QueuedWork>& queued, const std::vector<Sighting>& sightings) {
  constexpr std::size_t least_beacons = 5;  // With fewer, hardly any sample falls in the launching.
  std::vector<Spell> spells;
  blind_.emplace_back();
  prompt_.emplace_back();
  for (const Spell& spell : Spell::all_in(queued)) {
    const bool fell_behind = spell.fell_behind();
    if (fell_behind && spell.work.size() >= least_beacons) {
      spells.push_back(spell);
    } else {
      (fell_behind ? blind_ : prompt_)
          .back()
          .push_back({{spell.work.front().ran_from, spell.work.back().ran_until}});
    }
  }
  const auto last_launch = [](const Spell& spell) { return spell.work.back().launched_until; };
  for (const Sighting& seen : sightings) {
    for (auto spell = std::ranges::upper_bound(spells, seen.from - timing_error, {}, last_launch);
         spell != spells.end() && spell->work.front().launched_from < seen.until + timing_error;
         ++spell) {
      const double credit = spell->credit(seen);
      credits_[seen.stay.stack] +=
          {.joules = credit,
           .drift = (spell->credit(seen, timing_error) - spell->credit(seen, -timing_error)) / 2,
           .contested = credit * (1 - seen.share),
           .guessed = spell->is_coarse_at(seen) ? credit : 0};
      // The fit has room for one thread at a time.
      if (credit > 0 && seen.share > 0.25) spell->launchers.push_back(&seen);
    }
  }
  std::vector<Claim> claims;
  for (const Spell& spell : spells) claim(spell, claims);
  if (!claims.empty()) claims_.push_back(std::move(claims));
}

void Launching::claim(const Spell& spell, std::vector<Claim>& claims) {
  Nanos start = spell.work.front().ran_from;
  const Nanos last = spell.work.back().ran_until;
  // No sample fell in its launching. The credits of other spells make up for that.
  if (spell.launchers.empty() && !claims.empty()) {
    claims.push_back(claims.back());
    claims.back().start = start;
    claims.back().end = last;
  }
  double rate_before = 0;
  for (std::size_t index = 0; index < spell.launchers.size(); ++index) {
    const Sighting& seen = *spell.launchers[index];
    const Nanos end =
        index + 1 == spell.launchers.size()
            ? last
            : std::max(start, spell.ran_by(handover(seen, *spell.launchers[index + 1])));
    const double credit = spell.credit(seen);
    credits_[seen.stay.stack].variance += std::pow(credit - seconds(end - start), 2);
    const auto twin = static_cast<StackId>(credits_.size() + seen.stay.stack);
    // Where two launchers meet, the faster one's rate says how much work is in doubt.
    const double rate = credit / seconds(seen.stay.end - seen.stay.start);
    const auto blur =
        static_cast<float>(seen.stay.blur * std::max(rate, std::exchange(rate_before, rate)));
    if (end > start) claims.push_back({{std::exchange(start, end), end, twin, blur}, 1, true});
  }
}

void Launching::merge_into(Claims& claims, std::vector<StackId>& callers) {
  if (claims_.empty()) return;
  const auto stacks = static_cast<StackId>(credits_.size());
  for (StackId stack = 0; stack < stacks; ++stack) callers.push_back(stacks + callers[stack]);
  for (std::vector<Claim>& of_thread : claims) {
    for (const std::vector<Claim>& launched : claims_) of_thread = without(of_thread, launched);
    add_overlaps(of_thread, blind_, blind_seconds_);
    add_overlaps(of_thread, prompt_, prompt_seconds_);
  }
  for (std::vector<Claim>& launched : claims_) claims.push_back(std::move(launched));
}

std::vector<double> Launching::unseen_work(const StackFit& fit, double work_watts) const {
  const auto watts_of = [&](std::size_t stack) {
    return fit.joules[stack] / fit.claimed_seconds[stack];
  };
  double idle_watts = 0.6 * work_watts;
  for (std::size_t stack = 1; stack < credits_.size(); ++stack) {
    if (fit.claimed_seconds[stack] > 0.2) idle_watts = std::min(idle_watts, watts_of(stack));
  }
  std::vector<double> unseen(credits_.size());
  for (std::size_t stack = 1; stack < credits_.size(); ++stack) {
    const double time = fit.claimed_seconds[stack];
    if (time <= 0) continue;
    // Beacons do not see other streams or programs, but their power shows. A GPU that is merely
    // awake draws a little more than it does at rest.
    const double load =
        (watts_of(stack) - idle_watts) / (work_watts - idle_watts) - prompt_seconds_[stack] / time;
    const double part = std::max((load - 0.25) / 0.25, blind_seconds_[stack] / time);
    unseen[stack] = fit.joules[stack] * std::min(part, 1.0);
  }
  return unseen;
}

LaunchShares Launching::settle(StackFit& fit) const {
  const std::size_t stacks = credits_.size();
  const auto of_twins = [&](const std::vector<double>& by_stack) {
    return std::accumulate(by_stack.begin() + std::ssize(credits_), by_stack.end(), 0.0);
  };
  const double joules = of_twins(fit.joules);
  const double time = of_twins(fit.claimed_seconds);
  if (joules <= 0) return {};
  std::vector<double> watts;
  LaunchedEnergy all_credits;
  double credited = 0;
  for (std::size_t stack = 0; stack < stacks; ++stack) {
    const double claimed = fit.claimed_seconds[stacks + stack];
    watts.push_back(claimed > 0 ? fit.joules[stacks + stack] / claimed : joules / time);
    credited += watts.back() * credits_[stack].joules;
    all_credits += credits_[stack];
  }
  if (credited <= 0) return {};
  const std::vector<double> unseen = unseen_work(fit, joules / time);
  LaunchShares shares;
  for (std::size_t stack = 0; stack < stacks; ++stack) {
    const double worth = watts[stack] * joules / credited;
    const LaunchedEnergy& credit = credits_[stack];
    fit.joules[stacks + stack] = worth * credit.joules;
    shares.all += shares.by_stack.emplace_back(
        LaunchedEnergy{.joules = worth * credit.joules,
                       .unlaunched = fit.joules[stack],
                       .variance = worth * worth * credit.variance,
                       .drift = worth * credit.drift,
                       .contested = worth * credit.contested,
                       .guessed = worth * credit.guessed + unseen[stack]});
  }
  const double missing = std::abs(time - all_credits.joules) - std::sqrt(all_credits.variance);
  shares.unexplained = joules * std::clamp(missing / time, 0.0, 1.0);
  const double work = std::accumulate(unseen.begin(), unseen.end(), joules);
  shares.known_part = (joules - shares.unexplained) / work;
  return shares;
}

}  // namespace joulemark::detail::inline functions_folder
