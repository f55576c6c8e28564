#include "functions/launching.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace joulemark::detail::inline functions_folder {
namespace {

/// How far the time of a sample may be from what the sampler and the beacons make of it.
constexpr Nanos timing_error = 500us;

/// A stay, with the part of it that its stack is known for.
struct Sighting {
  Sighting(const Stay& whole, double part) : stay(whole), share(part) {
    // Its first sample came a blur after its start. The next stack's came as much after its end,
    // and that stack has rarely been there for more than three blurs by then.
    const Nanos blur = nanos(Seconds(stay.blur));
    from = stay.start + blur;
    until = std::max(from + 10us, stay.end - 2 * blur);
  }

  Stay stay;
  double share = 1;  ///< Threads that lead at once share the work.
  Nanos from{};
  Nanos until{};
};

/// In order of their starts.
std::vector<Sighting> sightings_of(const Claims& leading) {
  std::vector<Stay> stays;
  for (const std::vector<Claim>& of_thread : leading) {
    const std::size_t first = stays.size();
    for (const Claim& claim : of_thread) {
      if (stays.size() == first || stays.back().end != claim.start ||
          stays.back().stack != claim.stack)
        stays.push_back(static_cast<const Stay&>(claim));
      stays.back().end = claim.end;
    }
  }
  std::ranges::sort(stays, {}, &Stay::start);
  std::vector<Nanos> ends;
  for (const Stay& stay : stays) ends.push_back(stay.end);
  std::ranges::sort(ends);
  std::vector<Sighting> sightings;
  for (const Stay& stay : stays) {
    const Nanos middle = stay.start + (stay.end - stay.start) / 2;
    const auto begun = std::ranges::upper_bound(stays, middle, {}, &Stay::start) - stays.begin();
    const auto ended = std::ranges::upper_bound(ends, middle) - ends.begin();
    sightings.emplace_back(stay, 1 / std::max(static_cast<double>(begun - ended), 1.0));
  }
  return sightings;
}

/// A time for which the GPU ran without a break.
struct Spell {
  /// When the GPU was done with what had been launched by a time.
  [[nodiscard]] Nanos ran_by(Nanos time) const {
    const auto next = std::ranges::upper_bound(work, time, {}, &QueuedWork::launched_until);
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

  /// If the GPU kept up, the running function is the launching one. If all was launched in a
  /// moment, no sample can tell by whom.
  [[nodiscard]] bool is_telling() const {
    const auto is_late = [](const QueuedWork& part) {
      return part.ran_until - part.launched_until > 2ms;
    };
    return work.size() > 4 && std::ranges::any_of(work, is_late);
  }

  std::span<const QueuedWork> work;
  std::vector<const Sighting*> launchers;
};

std::vector<Spell> telling_spells(std::span<const QueuedWork> queued) {
  constexpr Nanos least_break = 1ms;  // Beacons themselves leave smaller gaps.
  std::vector<Spell> spells;
  for (std::size_t first = 0, next = 1; first < queued.size(); ++next) {
    if (next < queued.size() && queued[next].ran_from - queued[next - 1].ran_until < least_break)
      continue;
    if (const Spell spell{queued.subspan(first, next - first)}; spell.is_telling())
      spells.push_back(spell);
    first = next;
  }
  return spells;
}

/// Where one launcher's work gave way to the next one's, as a time of launching.
Nanos handover(const Sighting& before, const Sighting& after) {
  // Between two that do not touch, a stack was seen that launched nothing.
  const Nanos guess = after.stay.start > before.stay.end
                          ? before.stay.end + (before.from - before.stay.start)
                          : after.stay.start;
  return std::min(std::max(guess, before.until), after.from);
}

}  // namespace

void Launching::add(const std::vector<QueuedWork>& queued, const Claims& leading) {
  std::vector<Spell> spells = telling_spells(queued);
  if (spells.empty()) return;
  const std::vector<Sighting> sightings = sightings_of(leading);
  const auto last_launch = [](const Spell& spell) { return spell.work.back().launched_until; };
  for (const Sighting& seen : sightings) {
    for (auto spell = std::ranges::upper_bound(spells, seen.from - timing_error, {}, last_launch);
         spell != spells.end() && spell->work.front().launched_from < seen.until + timing_error;
         ++spell) {
      credits_[seen.stay.stack].drift +=
          (spell->credit(seen, timing_error) - spell->credit(seen, -timing_error)) / 2;
      if (spell->credit(seen) > 0) spell->launchers.push_back(&seen);
    }
  }
  std::vector<Claim> claims;
  for (const Spell& spell : spells) {
    Nanos start = spell.work.front().ran_from;
    const Nanos last = spell.work.back().ran_until;
    double rate_before = 0;
    // No sample fell in its launching. The credits of other spells make up for that.
    if (spell.launchers.empty() && !claims.empty()) {
      claims.push_back(claims.back());
      claims.back().start = start;
      claims.back().end = last;
    }
    for (std::size_t index = 0; index < spell.launchers.size(); ++index) {
      const Sighting& seen = *spell.launchers[index];
      const Nanos end =
          index + 1 == spell.launchers.size()
              ? last
              : std::max(start, spell.ran_by(handover(seen, *spell.launchers[index + 1])));
      const double credit = spell.credit(seen);
      credits_[seen.stay.stack].seconds += credit;
      credits_[seen.stay.stack].variance += std::pow(credit - seconds(end - start), 2);
      const auto twin = static_cast<StackId>(credits_.size() + seen.stay.stack);
      // Where two launchers meet, the faster one's rate says how much work is in doubt.
      const double rate = credit / seconds(seen.stay.end - seen.stay.start);
      const auto blur =
          static_cast<float>(seen.stay.blur * std::max(rate, std::exchange(rate_before, rate)));
      if (end > start) claims.push_back({{std::exchange(start, end), end, twin, blur}, 1, true});
    }
  }
  if (!claims.empty()) claims_.push_back(std::move(claims));
}

void Launching::merge_into(Claims& claims, std::vector<StackId>& callers) {
  const auto stacks = static_cast<StackId>(credits_.size());
  for (StackId stack = 0; stack < stacks && !claims_.empty(); ++stack)
    callers.push_back(stacks + callers[stack]);
  for (std::vector<Claim>& launched : claims_) {
    for (std::vector<Claim>& of_thread : claims) {
      std::vector<Claim> rest;
      for (Claim claim : of_thread) {
        for (auto work = std::ranges::upper_bound(launched, claim.start, {}, &Claim::end);
             work != launched.end() && work->start < claim.end; ++work) {
          if (work->start > claim.start) rest.emplace_back(claim).end = work->start;
          claim.start = work->end;
        }
        if (claim.start < claim.end) rest.push_back(claim);
      }
      of_thread = std::move(rest);
    }
  }
  for (std::vector<Claim>& launched : claims_) claims.push_back(std::move(launched));
}

std::pair<double, double> Launching::work_in(const StackFit& fit) const {
  const auto sum = [&](const std::vector<double>& by_stack) {
    return std::accumulate(by_stack.begin() + std::ssize(credits_), by_stack.end(), 0.0);
  };
  return {sum(fit.joules), sum(fit.claimed_seconds)};
}

std::vector<LaunchedEnergy> Launching::settle(StackFit& fit) const {
  const auto [joules, time] = work_in(fit);
  if (joules <= 0) return {};
  std::vector<double> watts;
  double credited = 0;
  for (std::size_t stack = 0, twin = credits_.size(); stack < credits_.size(); ++stack, ++twin) {
    const double claimed = fit.claimed_seconds[twin];
    watts.push_back(claimed > 0 ? fit.joules[twin] / claimed : joules / time);
    credited += watts.back() * credits_[stack].seconds;
  }
  std::vector<LaunchedEnergy> shares;
  for (std::size_t stack = 0; credited > 0 && stack < credits_.size(); ++stack) {
    const double worth = watts[stack] * joules / credited;
    const Credit& credit = credits_[stack];
    shares.push_back(
        {worth * credit.seconds, worth * worth * credit.variance, worth * credit.drift});
    fit.joules[credits_.size() + stack] = shares.back().joules;
  }
  return shares;
}

double Launching::seen_part(const StackFit& fit) const {
  const auto [joules, time] = work_in(fit);
  if (joules <= 0) return 0;
  // Up to half of the power of that work is taken for idling, and all of it for working.
  double unseen = 0;
  for (std::size_t stack = 1; stack < credits_.size(); ++stack) {
    const double excess = 2 * fit.joules[stack] - joules / time * fit.claimed_seconds[stack];
    unseen += std::max(std::min(excess, fit.joules[stack]), 0.0);
  }
  return joules / (joules + unseen);
}

}  // namespace joulemark::detail::inline functions_folder
