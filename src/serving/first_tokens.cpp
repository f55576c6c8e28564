#include "serving/first_tokens.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "base/quantile.h"

namespace joulemark::detail::inline serving_folder {
namespace {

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

/// `paces` are the seconds for each token, of requests in the order of their starts. Without a
/// queue, neighbors are in one batch, and so go at one pace.
bool has_queue(std::span<const double> paces) {
  std::vector<double> differences;
  for (std::size_t place = 1; place < paces.size(); ++place)
    differences.push_back(std::abs(std::log(paces[place] / paces[place - 1])));
  return differences.size() >= 8 && quantile(std::move(differences), 0.75) > 0.3;
}

/// The seconds that a step takes among some requests, in the order of their starts. Each waits in
/// the queue about as long as the one before it, so only its own steps make it last longer than
/// that one. Nothing if their lengths are too alike to tell.
std::optional<double> step_time(const std::vector<Stages>& all,
                                std::span<const std::size_t> order) {
  if (order.size() < 12) return std::nullopt;
  // Sums of the products of its steps, those of the one before, and the difference in length.
  std::array<std::array<double, 3>, 3> products{};
  std::array<double, 3> sums{};
  const auto count = static_cast<double>(order.size() - 1);
  for (std::size_t place = 1; place < order.size(); ++place) {
    const Stages& request = all[order[place]];
    const Stages& before = all[order[place - 1]];
    const std::array row{request.steps, before.steps,
                         (request.end - request.first_token) - (before.end - before.first_token)};
    for (std::size_t i = 0; i < 3; ++i) {
      sums.at(i) += row.at(i);
      for (std::size_t j = 0; j < 3; ++j) products.at(i).at(j) += row.at(i) * row.at(j);
    }
  }
  const auto joint = [&](std::size_t i, std::size_t j) {
    return products.at(i).at(j) - sums.at(i) * sums.at(j) / count;
  };
  const auto apart = [&](std::size_t i, std::size_t j) {
    return joint(i, j) - joint(i, 1) * joint(j, 1) / std::max(joint(1, 1), 1.0);
  };
  if (apart(0, 0) < 1) return std::nullopt;
  const double time = apart(0, 2) / apart(0, 0);
  const double variance = (apart(2, 2) - time * apart(0, 2)) / (count - 3) / apart(0, 0);
  return time > 0 && variance < std::pow(time / 4, 2) ? std::optional(time) : std::nullopt;
}

}  // namespace

void place_first_tokens(std::span<const ServedRequest> requests, std::vector<Stages>& all) {
  std::vector<std::size_t> order = order_by(all, &Stages::start);
  std::erase_if(
      order, [&](std::size_t index) { return !all[index].decodes || requests[index].first_token; });
  if (order.empty()) return;
  // Prompts are served in the order in which they came.
  const double pace = prefill_pace(requests);
  double free = std::numeric_limits<double>::lowest();
  for (const std::size_t index : order) {
    Stages& stages = all[index];
    const double latest = std::lerp(stages.start, stages.end, 0.9);
    stages.first_token = std::min(std::max(stages.start, free) + stages.prompt * pace, latest);
    free = std::max(free, stages.first_token);
  }

  // Requests that took far longer than their steps have waited for a place in the batch.
  std::erase_if(order, [&](std::size_t index) { return all[index].steps == 0; });
  std::vector<double> paces;
  paces.reserve(order.size());
  for (const std::size_t index : order)
    paces.push_back((all[index].end - all[index].first_token + 1e-6) / all[index].steps);
  const double quickest = quantile(paces, 0.03);
  const std::size_t groups = std::max<std::size_t>(order.size() / 80, 1);
  for (std::size_t group = 0; group < groups; ++group) {
    const std::size_t first = group * order.size() / groups;
    const std::size_t count = (group + 1) * order.size() / groups - first;
    if (!has_queue(std::span(paces).subspan(first, count))) continue;
    const auto members = std::span(order).subspan(first, count);
    const double step = step_time(all, members).value_or(quickest);
    for (const std::size_t index : members)
      all[index].first_token =
          std::max(all[index].first_token, all[index].end - step * all[index].steps);
  }
}

}  // namespace joulemark::detail::inline serving_folder
