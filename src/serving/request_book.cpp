#include "serving/request_book.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <limits>
#include <unordered_map>

#include "base/quantile.h"

namespace joulemark::detail::inline serving_folder {
namespace {

/// Time is charged once its requests have ended, since only then are their tokens known. But one
/// request holds up the others for no longer than this.
constexpr double longest_wait = 120;
/// The readings of a moment may come this much later.
constexpr double reading_delay = 2;
/// Of a book that goes on, so that its memory does not grow.
constexpr std::size_t most_listed = 10'000;

bool is_further(const ServedRequest& request, const ServedRequest& than) {
  const auto progress = [](const ServedRequest& of) {
    return std::pair(of.state != RequestState::unfinished, of.first_token.has_value());
  };
  return progress(request) > progress(than);
}

}  // namespace

void RequestBook::add(std::vector<ServedRequest> requests) {
  std::unordered_map<std::uint64_t, std::size_t> places;
  for (std::size_t index = 0; index < requests_.size(); ++index)
    places[requests_[index].key] = index;
  for (ServedRequest& request : requests) {
    // Some clients note the first token of an answer that came whole.
    if (request.first_token && request.tokens.output > 5 &&
        request.end - *request.first_token < request.tokens.output.value_or(0) * 50us)
      request.first_token.reset();
    const auto [place, added] = places.try_emplace(request.key, requests_.size());
    if (added) {
      requests_.push_back(std::move(request));
    } else if (is_further(request, requests_[place->second])) {
      requests_[place->second] = std::move(request);
    }
  }
  accounts_.resize(requests_.size());
}

void RequestBook::add_power(const std::vector<RunPlacement>& placements, const Report& report) {
  double from = std::numeric_limits<double>::infinity();
  for (const RunPlacement& placement : placements) {
    read_until_ = std::max(read_until_, seconds(placement.end + placement.offset));
    from = std::min(from, read_until_);
    for (const Contribution& device : placement.devices)
      from = std::min(from, seconds(device.from + placement.offset));
  }
  if (!settled_) {
    settled_ = from;
    kept_from_ = from - reading_delay;
  }
  line_.reach(kept_from_, read_until_ + reading_delay);
  for (const RunPlacement& placement : placements) line_.add(placement, report);
}

void RequestBook::align() {
  line_.reach(kept_from_ - CostFit::most_offset, read_until_ + CostFit::most_offset);
  sums_.clock_offset = Seconds(CostFit::clock_offset(line_, stages_of(requests_)));
  for (ServedRequest& request : requests_) request.move_by(nanos(sums_.clock_offset));
}

// If its process lives, a request is still running. Otherwise nothing tells when it stopped, so it
// lasts as long as requests usually do, and at least until that process was last heard of.
void RequestBook::prolong_unfinished() {
  const Nanos until = nanos(Seconds(read_until_));
  std::vector<Nanos> lengths;
  std::unordered_map<std::uint32_t, Nanos> heard;
  for (const ServedRequest& request : requests_) {
    if (request.state == RequestState::done) lengths.push_back(request.end - request.start);
    Nanos& latest = heard[request.process];
    latest =
        std::max(latest, request.state == RequestState::unfinished ? request.start : request.end);
  }
  const Nanos usual = lengths.empty() ? until : median(std::move(lengths));
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    ServedRequest& request = requests_[index];
    if (request.state != RequestState::unfinished || request.process == 0 ||
        accounts_[index].closed)
      continue;
    const bool lives =
        live_ && (kill(static_cast<pid_t>(request.process), 0) == 0 || errno == EPERM);
    const Nanos end = lives ? until : std::max(heard[request.process], request.start + usual);
    request.end = std::max(request.end, std::min(end, until));
  }
}

void RequestBook::settle_until(double time, bool last) {
  prolong_unfinished();
  const std::vector<Stages> stages = stages_of(requests_);
  const double from = std::exchange(settled_, time).value_or(time);
  std::vector<Charge> charges;
  charges.reserve(accounts_.size());
  for (const Account& account : accounts_) charges.push_back(account.charge);
  fit_.add(line_, stages, from, time);
  idle_ += charge(line_, stages, fit_.result(), from, time, charges);
  sums_.follows_requests = !fit_.misses_requests();
  sums_.foreign_joules = fit_.foreign_joules();

  kept_from_ = time;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    Account& account = accounts_[index];
    if (account.closed) continue;
    account = {charges[index], last || stages[index].end <= time};
    ServedRequest& request = requests_[index];
    const bool crosses_edge =
        request.start < 0ns || (last && request.state == RequestState::unfinished);
    if (account.closed && live_ && crosses_edge) {
      sums_.add_part(request, account.charge);
    } else if (account.closed) {
      sums_.add(last ? std::move(request) : request, account.charge);
    }
    if (!account.closed) kept_from_ = std::min(kept_from_, stages[index].start);
  }
  kept_from_ = std::max(kept_from_, time - longest_wait) - reading_delay;
}

void RequestBook::settle() {
  double time = read_until_ - reading_delay;
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    if (requests_[index].state == RequestState::unfinished && !accounts_[index].closed)
      time = std::min(time, std::max(seconds(requests_[index].start), read_until_ - longest_wait));
  }
  // The readings trail the work, so a short stretch would be charged for some of the one before.
  if (!settled_ || time < *settled_ + reading_delay) return;
  settle_until(time, false);
  sums_.list_at_most(most_listed);
  std::size_t kept = 0;
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    if (accounts_[index].closed && seconds(requests_[index].end) < kept_from_) continue;
    std::swap(requests_[kept], requests_[index]);
    accounts_[kept++] = accounts_[index];
  }
  requests_.resize(kept);
  accounts_.resize(kept);
}

ServingSums RequestBook::finish() && {
  if (settled_) settle_until(std::max(read_until_, *settled_), true);
  return std::move(sums_);
}

void RequestBook::take_recording(const Analysis& analysis, bool aligned) {
  // Time that is far from all requests is idle anyway.
  const Nanos margin = nanos(Seconds(2 * CostFit::most_offset));
  const auto end_of_run = [](const RunPlacement& run) { return run.end + run.offset; };
  const Nanos end = end_of_run(std::ranges::max(analysis.placements, {}, end_of_run));
  const Nanos first =
      std::clamp(std::ranges::min(requests_, {}, &ServedRequest::start).start - margin, 0ns, end);
  const Nanos last =
      std::clamp(std::ranges::max(requests_, {}, &ServedRequest::end).end + margin, first, end);
  // Weeks go in stretches, so that their bins stay fine. Each reads the recording again.
  const std::int64_t stretches = std::min<std::int64_t>((last - first) / 48h + 1, 32);
  for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
    const Nanos from = first + (last - first) / stretches * stretch;
    const Nanos to = stretch + 1 < stretches ? from + (last - first) / stretches : last;
    std::vector<RunPlacement> parts;
    for (RunPlacement part : analysis.placements) {
      if (end_of_run(part) < from) continue;
      part.end = std::min(part.end, to - part.offset);
      for (Contribution& device : part.devices)
        device.from = std::max(device.from, from - part.offset);
      parts.push_back(std::move(part));
    }
    if (stretch > 0) settle_until(read_until_ - reading_delay, false);
    add_power(parts, analysis.report);
    if (stretch == 0 && aligned) align();
  }
}

void split_among_requests(Analysis& analysis, bool align) {
  if (analysis.requests.empty() || analysis.placements.empty()) return;
  RequestBook book;
  book.add(std::exchange(analysis.requests, {}));
  book.take_recording(analysis, align);
  std::move(book).finish().describe(analysis.report);
}

}  // namespace joulemark::detail::inline serving_folder
