#include "serving/server_load.h"

#include <algorithm>
#include <numeric>

namespace joulemark::detail::inline serving_folder {
namespace {

/// The rate at or below which half of all prompt tokens were processed.
double full_prefill_rate(PerBin rates) {
  std::erase(rates, 0.0);
  std::ranges::sort(rates);
  double rest = std::reduce(rates.begin(), rates.end()) / 2;
  for (const double rate : rates) {
    rest -= rate;
    if (rest <= 0) return rate;
  }
  return 1;
}

}  // namespace

ServerLoad::ServerLoad(const Grid& bins, std::span<const Stages> requests, double stall)
    : grid(bins) {
  const auto spread = [&](double Stages::* from, double Stages::* to, auto rate) {
    RateSum sum(grid);
    for (std::size_t index = 0; index < requests.size(); ++index)
      sum.add(requests[index].*from, requests[index].*to, rate(index));
    return std::move(sum).means();
  };
  const auto one = [](std::size_t /*index*/) { return 1.0; };
  active = spread(&Stages::start, &Stages::end, one);
  decoding = spread(&Stages::first_token, &Stages::end, one);
  rates[prompt_term] = spread(&Stages::prefill, &Stages::first_token,
                              [&](std::size_t index) { return prompt_rate(requests[index]); });
  const double full = full_prefill_rate(rates[prompt_term]);
  for (const double rate : rates[prompt_term]) {
    prefilling.push_back(std::min(rate / full, 1.0));
    speed.push_back(1 - stall * prefilling.back());
  }

  const Integral stalled(grid, [&](std::size_t bin) { return 1 - speed[bin]; });
  for (const Stages& request : requests) {
    const double length =
        request.end - request.first_token - stalled(request.first_token, request.end);
    paces.push_back(request.steps / std::max(length, 1e-4));
  }
  rates[output_term] =
      spread(&Stages::first_token, &Stages::end, [&](std::size_t index) { return paces[index]; });
  rates[context_term] = spread(&Stages::first_token, &Stages::end, [&](std::size_t index) {
    return paces[index] * requests[index].context;
  });
  rates[step_term].resize(grid.size);
  for (std::size_t bin = 0; bin < grid.size; ++bin) {
    rates[output_term][bin] *= speed[bin];
    rates[context_term][bin] *= speed[bin];
    // All requests of a batch take each step together.
    rates[step_term][bin] = rates[output_term][bin] / std::max(decoding[bin], 1.0);
  }
}

}  // namespace joulemark::detail::inline serving_folder
