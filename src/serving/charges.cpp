#include "serving/charges.h"

#include <cmath>

namespace joulemark::detail::inline serving_folder {
namespace {

/// How far a request's share of a batch may be off for what the model leaves out, and how far if
/// some of its times or tokens are inferred.
constexpr double model_error = 0.1;
constexpr double guess_error = 0.2;

struct Joint {
  double prefill = 0;
  double decode = 0;
};

/// What the terms draw in a bin, above the base.
double cost_in(const ServerLoad& load, const Prices& prices, std::size_t bin) {
  double watts = 0;
  for (std::size_t term = 0; term < term_count; ++term)
    watts += prices.of.at(term) * load.rates.at(term)[bin];
  return watts;
}

/// The power of each bin, with the sensor's blur undone.
PerBin sharp_power(const PowerLine& line, const Readings& readings, const ServerLoad& load,
                   const CostFit::Result& fit, double from, double to) {
  const Grid& grid = line.grid();
  const Integral above_base(grid, [&](std::size_t bin) { return cost_in(load, fit.prices, bin); });
  // Over less than its blur, a sensor's readings say little.
  const double width = std::max({SeenLoad::look, grid.width, fit.blur.width});
  PerBin watts(grid.size);
  for (std::size_t bin = 0; bin < grid.size; ++bin) {
    const double time = grid.middle(bin);
    const double seen = fit.prices.base + above_base.mean(time, std::hypot(width, fit.blur.width));
    const auto read = readings.mean(time + fit.blur.lag, width);
    // Bins that are wider than the blur have none to undo.
    const bool as_read = !read || line.covered(bin) <= 0.99 || grid.width > fit.blur.width;
    const double modelled = fit.prices.base + cost_in(load, fit.prices, bin);
    watts[bin] = as_read ? line.watts()[bin] : modelled * read.value_or(0) / seen;
  }
  const double sum = Integral(grid, watts)(from, to);
  const double scale = sum > 0 ? readings.watts(from, to) / sum : 0;
  for (double& value : watts) value *= scale;
  return watts;
}

/// Splits the power that is `served` in each bin. A step's fixed cost is shared equally, the other
/// terms go to their owners, and the base follows those costs.
std::vector<Joint> split(const ServerLoad& load, std::span<const Stages> requests,
                         const PerBin& served, const Prices& prices, double from, double to) {
  PerBin factor(served.size());
  for (std::size_t bin = 0; bin < served.size(); ++bin) {
    const double cost = cost_in(load, prices, bin);
    if (cost > 1e-4 * served[bin] && cost > 0) factor[bin] = served[bin] / cost;
  }
  const Integral by_prompt(load.grid, factor);
  const Integral by_pace(load.grid, [&](std::size_t bin) { return factor[bin] * load.speed[bin]; });
  const Integral by_step(load.grid, [&](std::size_t bin) {
    return load.decoding[bin] > 0 ? factor[bin] * load.rates[step_term][bin] / load.decoding[bin]
                                  : 0;
  });
  // Where nothing is known to cost anything, the requests in flight share alike.
  const Integral by_time(load.grid, [&](std::size_t bin) {
    return factor[bin] == 0 && load.active[bin] > 0 ? served[bin] / load.active[bin] : 0;
  });
  std::vector<Joint> joules;
  joules.reserve(requests.size());
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Stages& request = requests[index];
    const auto [start, prefill, first, end] =
        std::array{std::clamp(request.start, from, to), std::clamp(request.prefill, from, to),
                   std::clamp(request.first_token, from, to), std::clamp(request.end, from, to)};
    const double per_step = prices.of[output_term] + prices.of[context_term] * request.context;
    joules.push_back({prices.of[prompt_term] * prompt_rate(request) * by_prompt(prefill, first) +
                          by_time(start, first),
                      prices.of[step_term] * by_step(first, end) +
                          per_step * load.paces[index] * by_pace(first, end) +
                          by_time(first, end)});
  }
  return joules;
}

}  // namespace

Joules charge(const PowerLine& line, std::span<const Stages> requests, const CostFit::Result& fit,
              double from, double to, std::span<Charge> charges) {
  const Grid& grid = line.grid();
  const ServerLoad load(grid, requests, fit.stall);
  const Readings readings(line);
  PerBin served = sharp_power(line, readings, load, fit, from, to);
  const double total = Integral(grid, served)(from, to);
  for (std::size_t bin = 0; bin < grid.size; ++bin) {
    const double busy = std::min(load.active[bin], 1.0);
    served[bin] =
        busy > 0 ? std::max(served[bin] - (1 - busy) * fit.prices.base, busy * served[bin]) : 0;
  }
  const std::vector<Joint> joules = split(load, requests, served, fit.prices, from, to);

  // The squares of what the doubts in the prices do to each request's prefill, decoding and sum.
  std::vector<std::array<double, 3>> squares(requests.size());
  for (const Prices& prices : fit.doubts) {
    const std::vector<Joint> other = split(load, requests, served, prices, from, to);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      const double prefill = other[index].prefill - joules[index].prefill;
      const double decode = other[index].decode - joules[index].decode;
      squares[index][0] += prefill * prefill;
      squares[index][1] += decode * decode;
      squares[index][2] += (prefill + decode) * (prefill + decode);
    }
  }

  const Integral company(grid, [&](std::size_t bin) { return std::max(load.active[bin], 1.0); });
  const Integral share(grid, [&](std::size_t bin) { return 1 / std::max(load.active[bin], 1.0); });
  Joules idle{total};
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Stages& request = requests[index];
    const double start = std::clamp(request.start, from, to);
    const double end = std::clamp(request.end, from, to);
    // One of no length has no energy, which is known only where there are readings.
    if (request.end == request.start)
      charges[index].covered = 1e-6 * readings.covered(request.start - 1, request.end + 1);
    if (end <= start) continue;
    const auto [prefill, decode] = joules[index];
    const double shared = std::clamp(2 * (1 - share(start, end) / (end - start)), 0.0, 1.0);
    // The sensor cannot place the edges of a request that runs alone, or its first token, exactly.
    const double blurred =
        std::min(0.2 * (fit.blur.width + grid.width) / (request.end - request.start), 0.6);
    const double doubt =
        std::hypot(shared * (request.guessed ? guess_error : model_error), blurred, 0.01);
    // What may belong to its other stage. A sensor tells little of a prefill within its blur.
    const double unseen =
        1 /
        (1 + std::pow(5 * (request.first_token - request.prefill) / (fit.blur.width + 1e-3), 2));
    const double moved = prefill * (request.guessed ? 0.5 : model_error + 0.35 * unseen);
    Charge& sum = charges[index];
    sum.prefill += prefill;
    sum.decode += decode;
    sum.prefill_error += std::hypot(std::sqrt(squares[index][0]), moved);
    sum.decode_error += std::hypot(std::sqrt(squares[index][1]), moved, 0.01 * decode);
    sum.error += std::hypot(std::sqrt(squares[index][2]), doubt * (prefill + decode),
                            request.guessed ? shared * moved : 0);
    sum.covered += readings.covered(start, end);
    sum.company += company(start, end);
    sum.share += share(start, end);
    idle = idle - Joules{prefill + decode};
  }
  return std::max(idle, Joules{});
}

}  // namespace joulemark::detail::inline serving_folder
