#include "serving/stages.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/quantile.h"

namespace joulemark::detail::inline serving_folder {
namespace {

/// On a GPU, a step takes about as long as the prefill of so many tokens.
constexpr double tokens_per_step = 100;
/// First tokens that are this close come from one step.
constexpr double same_step = 0.004;

double prompt_of(const ServedRequest& request) {
  return static_cast<double>(request.tokens.input.value_or(0) - request.tokens.cached);
}

/// Fits each request's length to its tokens of both kinds, and returns the seconds for one of the
/// prompt. Where the requests are all alike, it stays near `tokens_per_step`.
double prefill_pace_from_lengths(std::span<const ServedRequest> requests) {
  double prompts = 0;
  double outputs = 0;
  double prompt_squares = 0;
  double output_squares = 0;
  double products = 0;
  double count = 0;
  for (const ServedRequest& request : requests) {
    const double length = seconds(request.end - request.start);
    if (request.state != RequestState::done || !request.tokens.output || length <= 0) continue;
    const double prompt = prompt_of(request) / length;
    const double output = static_cast<double>(*request.tokens.output) / length;
    prompts += prompt;
    outputs += output;
    prompt_squares += prompt * prompt;
    output_squares += output * output;
    products += prompt * output;
    ++count;
  }
  if (output_squares <= 0) return 0;
  const double usual = outputs / output_squares / tokens_per_step;
  // The part of the prompts that the outputs do not already explain.
  const double apart = prompt_squares - products * products / output_squares;
  const double evidence = prompts - products * outputs / output_squares;
  const double scatter = std::max(1 - outputs * outputs / output_squares / count, 0.01);
  const double stiffness = scatter / std::pow(3 * usual, 2);
  return std::max((evidence + stiffness * usual) / (apart + stiffness), usual / 5);
}

/// The seconds that one token of a prompt takes.
double prefill_pace(std::span<const ServedRequest> requests) {
  std::vector<double> paces;
  for (const ServedRequest& request : requests) {
    if (request.first_token && prompt_of(request) > 0)
      paces.push_back(seconds(*request.first_token - request.start) / prompt_of(request));
  }
  // The slower ones have waited.
  return paces.size() >= 5 ? quantile(std::move(paces), 0.1) : prefill_pace_from_lengths(requests);
}

std::vector<std::size_t> order_by(const std::vector<Stages>& all, double Stages::* time) {
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(all[a].*time, a) < std::pair(all[b].*time, b);
  });
  return order;
}

/// Prompts are served in the order in which they came.
void place_first_tokens(std::span<const ServedRequest> requests, std::vector<Stages>& all) {
  const double pace = prefill_pace(requests);
  double free = std::numeric_limits<double>::lowest();
  for (const std::size_t index : order_by(all, &Stages::start)) {
    const ServedRequest& request = requests[index];
    Stages& stages = all[index];
    if (!stages.decodes || request.first_token) continue;
    const double latest = std::lerp(stages.start, stages.end, 0.9);
    stages.first_token = std::min(std::max(stages.start, free) + stages.prompt * pace, latest);
    free = std::max(free, stages.first_token);
  }
}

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
    stages.context = static_cast<double>(tokens.input.value_or(0)) + stages.steps / 2;
  }
}

}  // namespace

std::vector<Stages> stages_of(std::span<const ServedRequest> requests) {
  std::vector<Stages> all;
  all.reserve(requests.size());
  for (const ServedRequest& request : requests) {
    const auto output = request.tokens.output;
    // One that was turned away, or broke off before its first token, is only known to have waited.
    const bool works = request.first_token || output > 0 || request.state == RequestState::done ||
                       (request.state != RequestState::failed && !output);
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
  fill_tokens(requests, all);
  return all;
}

}  // namespace joulemark::detail::inline serving_folder
