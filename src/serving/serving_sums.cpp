#include "serving/serving_sums.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace joulemark::detail::inline serving_folder {
namespace {

constexpr std::size_t most_models = 100;
constexpr const char* other_models = "(others)";

RequestReport report_of(ServedRequest request, const Charge& charge) {
  const double length = seconds(request.end - request.start);
  const bool divided = request.tokens.input || request.first_token;
  RequestReport report{
      .id = std::move(request.id),
      .model = std::move(request.model),
      .state = request.state,
      .tokens = request.tokens,
      .start = request.start,
      .first_token = request.first_token,
      .end = request.end,
      .resolved = charge.covered >= std::max(0.98 * length - 0.05, length / 4 + 1e-12),
      .concurrency = length > 1e-6 ? std::max(charge.company / length, 1.0) : 1};
  if (charge.covered <= 0) return report;
  report.joules = Joules{charge.prefill + charge.decode};
  if (divided) report.prefill_joules = Joules{charge.prefill};
  report.decode_joules = divided ? Joules{charge.decode} : report.joules;
  report.error_joules = Joules{charge.error};
  return report;
}

}  // namespace

void ServingSums::Sums::add(const Sums& other) {
  for (std::size_t sum = 0; sum < sum_count; ++sum) at(sum) += other.at(sum);
}

RequestTotals ServingSums::Sums::totals() const {
  const auto whole = [&](Sum sum) { return std::llround(at(sum)); };
  const auto per_token = [&](Sum tokens, Sum joules, Sum error) {
    return at(tokens) > 0 ? std::optional(TokenEnergy{{at(joules) / at(tokens)},
                                                      {at(error) / at(tokens)},
                                                      whole(tokens),
                                                      {at(joules)}})
                          : std::nullopt;
  };
  return {static_cast<std::uint64_t>(whole(count)),
          whole(input),
          whole(cached),
          whole(output),
          {at(prefill)},
          {at(decode)},
          per_token(input_tokens, input_joules, input_error),
          per_token(output_tokens, output_joules, output_error),
          at(done) > 0 ? std::optional(Joules{at(done_joules) / at(done)}) : std::nullopt};
}

ServingSums::Sums ServingSums::sums_of(const RequestReport& request, const Charge& charge) {
  Sums sums{};
  sums[count] = 1;
  sums[input] = static_cast<double>(request.tokens.input.value_or(0));
  sums[cached] = static_cast<double>(request.tokens.cached);
  sums[output] = static_cast<double>(request.tokens.output.value_or(0));
  sums[prefill] = request.prefill_joules.value_or(Joules{}).value;
  sums[decode] = request.decode_joules.value_or(Joules{}).value;
  if (!request.resolved || request.state == RequestState::unfinished) return sums;
  const bool is_done = request.state == RequestState::done;
  if (sums[input] > 0 && (is_done || request.first_token)) {
    sums[input_tokens] = sums[input];
    sums[input_joules] = sums[prefill];
    sums[input_error] = charge.prefill_error;
  }
  if (sums[output] > 0) {
    sums[output_tokens] = sums[output];
    sums[output_joules] = sums[decode];
    sums[output_error] = charge.decode_error;
  }
  if (!is_done) return sums;
  sums[done] = 1;
  sums[done_joules] = sums[prefill] + sums[decode];
  sums[done_tokens] = sums[output];
  sums[company] = request.concurrency;
  sums[share] = charge.share;
  if (!request.first_token) return sums;
  sums[streamed] = 1;
  sums[first_token_time] = (*request.first_token - request.start).count();
  sums[steps] = std::max(sums[output] - 1, 0.0);
  if (sums[steps] > 0) sums[step_time] = (request.end - *request.first_token).count();
  return sums;
}

ServingSums::Sums& ServingSums::of_model(const std::string& name) {
  return models_[models_.size() < most_models || models_.contains(name) ? name : other_models];
}

void ServingSums::add(ServedRequest request, const Charge& charge) {
  const RequestReport& report = listed_.emplace_back(report_of(std::move(request), charge));
  const Sums sums = sums_of(report, charge);
  all_.add(sums);
  of_model(report.model).add(sums);
  if (sums[done_tokens] > 0)
    by_concurrency_[static_cast<int>(std::lround(std::log2(report.concurrency)))].add(sums);
  ++states_[report.state];
  if (!report.resolved) ++unresolved_;
  if (sums[done] > 0 && !report.prefill_joules) ++undivided_;
}

void ServingSums::add_part(ServedRequest request, const Charge& charge) {
  auto& part = parts_[request.key];
  part = {std::move(request), part.second.plus(charge)};
}

void ServingSums::add(const ServingSums& later, Nanos offset) {
  for (const auto& entry : later.parts_) {
    ServedRequest request = entry.second.first;
    request.move_by(offset);
    add_part(std::move(request), entry.second.second);
  }
  for (RequestReport request : later.listed_) {
    request.start += offset;
    request.end += offset;
    if (request.first_token) *request.first_token += offset;
    listed_.push_back(std::move(request));
  }
  all_.add(later.all_);
  for (const auto& [name, sums] : later.models_) of_model(name).add(sums);
  for (const auto& [level, sums] : later.by_concurrency_) by_concurrency_[level].add(sums);
  for (const auto& [state, number] : later.states_) states_[state] += number;
  unresolved_ += later.unresolved_;
  undivided_ += later.undivided_;
  follows_requests = follows_requests && later.follows_requests;
  foreign_joules += later.foreign_joules;
}

void ServingSums::list_at_most(std::size_t most) {
  while (listed_.size() > most) listed_.pop_front();
}

Serving ServingSums::totals() const {
  Serving serving{all_.totals(), std::nullopt, states_, follows_requests, clock_offset};
  for (const auto& [name, sums] : models_) serving.models[name] = sums.totals();
  for (const auto& [level, sums] : by_concurrency_) {
    const auto mean = [&of = sums](Sum time, Sum number) {
      return of.at(number) > 0 ? std::optional(Seconds(of.at(time) / of.at(number))) : std::nullopt;
    };
    serving.by_concurrency.push_back({sums[company] / sums[done],
                                      static_cast<std::uint64_t>(sums[done]),
                                      {sums[done_joules] / sums[done_tokens]},
                                      sums[done_tokens] / std::max(sums[share], 1e-9),
                                      mean(step_time, steps),
                                      mean(first_token_time, streamed)});
  }
  return serving;
}

void ServingSums::warn(Report& report) const {
  const auto say = [&](bool holds, const char* code, std::string message) {
    if (holds) report.warnings.push_back({code, std::move(message)});
  };
  const double total = report.joules.value_or(Joules{}).value;
  say(!follows_requests, "requests-unseen",
      "The power stayed at its idle level while requests ran, so their figures are unresolved. "
      "Check that these are the server's devices, and that both clocks agree.");
  say(unresolved_ > 0, "requests-outside",
      text("{} of the {} requests lack readings for some of their time. They are left out of the "
           "figures per token and per request.",
           unresolved_, all_[count]));
  say(abs(clock_offset) > 1s, "requests-moved",
      text("The requests were moved {} {}, where they fit the readings best.",
           duration_text(abs(clock_offset)), clock_offset > 0s ? "later" : "earlier"));
  say(foreign_joules.value > 0.05 * total, "idle-busy",
      text("{:.0f}% of the energy was drawn at busy power with no request in flight, as by a "
           "warm-up or other clients. It counts as idle. Any such work that overlaps the requests "
           "counts as theirs.",
           100 * foreign_joules.value / std::max(total, 1e-9)));
  const auto unfinished = states_.find(RequestState::unfinished);
  say(unfinished != states_.end(), "requests-unfinished",
      "Some requests were not seen to end. Their energy is a guess, which also moves that of the "
      "requests beside them.");
  say(states_.contains(RequestState::done) && all_[input] + all_[output] <= 0, "tokens-unknown",
      "No request has a count of its tokens, so there are no figures per token. Have the server "
      "send `usage` with its answers.");
  say(all_[output_error] > 0.25 * all_[output_joules] && 2 * all_[streamed] < all_[done],
      "split-uncertain",
      "Most answers were not streamed, so the split between prefill and decoding is a guess. Go by "
      "the joules per request, or have the clients stream.");
  say(undivided_ > 0, "prefill-unknown",
      text("Requests with neither input tokens nor the time of their first token ({} in all) have "
           "their prefill counted as decoding.",
           undivided_));
  say(static_cast<double>(listed_.size()) < all_[count], "requests-unlisted",
      text("The totals are of all {} requests, but only the latest {} are listed. To list all, "
           "keep the recording with -o, and use `joulemark report`.",
           all_[count], listed_.size()));
}

void ServingSums::describe(Report& report) && {
  for (const auto& entry : parts_) add(entry.second.first, entry.second.second);
  if (!parts_.empty()) std::ranges::stable_sort(listed_, {}, &RequestReport::start);
  if (all_[count] == 0) return;
  warn(report);
  Serving& serving = report.serving.emplace(totals());
  if (report.joules)
    serving.idle_joules =
        std::max(*report.joules - serving.prefill_joules - serving.decode_joules, Joules{});
  report.requests.reserve(listed_.size());
  for (; !listed_.empty(); listed_.pop_front()) {
    RequestReport& request = report.requests.emplace_back(std::move(listed_.front()));
    request.resolved =
        request.resolved && follows_requests && request.state != RequestState::unfinished;
  }
}

}  // namespace joulemark::detail::inline serving_folder
