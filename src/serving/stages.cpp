#include "serving/stages.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/quantile.h"
#include "serving/first_tokens.h"

namespace joulemark::detail::inline serving_folder {
namespace {

/// First tokens that are this close come from one step.
constexpr double same_step = 0.004;

/// A prefill begins at the first token before it, or at its own arrival if that is later.
void place_prefills(std::vector<Stages>& all) {
  std::vector<std::size_t> order = order_by(all, &Stages::first_token);
  std::erase_if(order,
                [&](std::size_t index) { return all[index].prompt == 0 && !all[index].decodes; });
  double free = std::numeric_limits<double>::lowest();
  for (std::size_t first = 0, next = 0; first < order.size(); first = next) {
    const double time = all[order[first]].first_token;
    for (; next < order.size() && all[order[next]].first_token <= time + same_step; ++next) {
      Stages& stages = all[order[next]];
      stages.prefill = std::max(stages.start, std::min(free, stages.first_token - same_step));
    }
    free = all[order[next - 1]].first_token;
  }
}

/// A request that waited for a place in a full batch got it when another ended. So a prefill that
/// seems slow began no earlier than that.
void skip_waits_for_room(std::vector<Stages>& all) {
  const std::vector<std::size_t> by_end = order_by(all, &Stages::end);
  std::vector<double> room(all.size());
  std::vector<double> paces;
  std::size_t ended = 0;
  for (const std::size_t index : order_by(all, &Stages::first_token)) {
    const Stages& stages = all[index];
    while (ended < all.size() && all[by_end[ended]].end < stages.first_token - same_step) ++ended;
    room[index] = ended > 0 ? std::max(stages.prefill, all[by_end[ended - 1]].end) : stages.prefill;
    if (stages.prompt > 0) paces.push_back((stages.first_token - room[index]) / stages.prompt);
  }
  const double pace = quantile(std::move(paces), 0.75);
  for (std::size_t index = 0; index < all.size(); ++index) {
    Stages& stages = all[index];
    stages.prefill =
        std::max(stages.prefill, std::min(room[index], stages.first_token - stages.prompt * pace));
  }
}

/// A request without a count of its tokens went at the usual pace.
void fill_tokens(std::span<const ServedRequest> requests, std::vector<Stages>& all) {
  std::vector<double> step_rates;
  std::vector<double> prompt_rates;
  for (const Stages& stages : all) {
    if (stages.steps > 0 && stages.end > stages.first_token)
      step_rates.push_back(stages.steps / (stages.end - stages.first_token));
    if (stages.prompt > 0 && stages.first_token > stages.prefill)
      prompt_rates.push_back(stages.prompt / (stages.first_token - stages.prefill));
  }
  // With none to go by, any rate gives the same shares.
  const double step_rate = step_rates.empty() ? 30 : median(std::move(step_rates));
  const double prompt_rate =
      prompt_rates.empty() ? step_rate * tokens_per_step : median(std::move(prompt_rates));
  for (std::size_t index = 0; index < all.size(); ++index) {
    const RequestTokens& tokens = requests[index].tokens;
    Stages& stages = all[index];
    if (!stages.decodes) continue;
    if (!tokens.output) stages.steps = step_rate * (stages.end - stages.first_token);
    if (!tokens.input && requests[index].first_token)
      stages.prompt = prompt_rate * (stages.first_token - stages.prefill);
    stages.context =
        (tokens.input ? static_cast<double>(*tokens.input) : stages.prompt) + stages.steps / 2;
  }
}

}  // namespace

std::vector<std::size_t> order_by(const std::vector<Stages>& all, double Stages::* time) {
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::pair(all[a].*time, a) < std::pair(all[b].*time, b);
  });
  return order;
}

std::vector<Stages> stages_of(std::span<const ServedRequest> requests) {
  std::vector<Stages> all;
  all.reserve(requests.size());
  const auto is_streamed = [](const ServedRequest& request) {
    return request.first_token.has_value();
  };
  const auto is_whole = [](const ServedRequest& request) {
    return !request.first_token && request.tokens.output > 1;
  };
  const bool streams =
      std::ranges::count_if(requests, is_streamed) > std::ranges::count_if(requests, is_whole);
  for (const ServedRequest& request : requests) {
    const auto output = request.tokens.output;
    // One that was turned away, or has had no token so far, is only known to have waited.
    const bool works = request.first_token || output > 0 || request.state == RequestState::done ||
                       (request.state != RequestState::failed && !output && !streams);
    const bool decodes = works && output.value_or(2) > 1;
    all.push_back(
        {.start = seconds(request.start),
         .prefill = seconds(request.start),
         .first_token = seconds(decodes ? request.first_token.value_or(request.end) : request.end),
         .end = seconds(request.end),
         .prompt = works ? prompt_of(request) : 0,
         .steps = decodes ? static_cast<double>(output.value_or(1) - 1) : 0,
         .decodes = decodes,
         .guessed = decodes && (!request.first_token || !output || !request.tokens.input)});
  }
  place_first_tokens(requests, all);
  place_prefills(all);
  skip_waits_for_room(all);
  fill_tokens(requests, all);
  return all;
}

}  // namespace joulemark::detail::inline serving_folder
