#include "latency_tuning/latency_history.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/quantile.h"

namespace joulemark::detail::inline latency_tuning_folder {
namespace {

constexpr std::size_t kept_per_level = 300;
constexpr std::size_t enough = 100;
constexpr std::size_t fewest = 8;

/// The median of a latency's logarithm, and how widely to smooth each request around its own.
std::pair<double, double> shape_of(const std::vector<Latencies>& requests,
                                   double Latencies::* latency) {
  std::vector<double> values;
  values.reserve(requests.size());
  for (const Latencies& request : requests) values.push_back(request.*latency);
  const double middle = median(values);
  return {middle, 0.005 + 0.7 * (quantile(values, 0.85) - middle) *
                              std::pow(static_cast<double>(values.size()), -0.2)};
}

}  // namespace

int LatencyHistory::level_of(double load) {
  return static_cast<int>(std::lround(2 * std::log2(1 + load)));
}

void LatencyHistory::add(double load, Latencies ratios) {
  std::deque<Latencies>& level = levels_[level_of(load)];
  level.push_back(
      {std::log(std::max(ratios.first_token, 1e-6)), std::log(std::max(ratios.token, 1e-6))});
  if (level.size() > kept_per_level) level.pop_front();
}

std::optional<LatencyHistory::Outlook> LatencyHistory::outlook(double load,
                                                               const std::vector<double>& parts,
                                                               double risk) const {
  // Requests at a higher load are a safe stand-in, and those at a lower one are not.
  std::vector<Latencies> requests;
  for (auto level = levels_.lower_bound(level_of(load));
       level != levels_.end() && requests.size() < enough; ++level)
    requests.insert(requests.end(), level->second.begin(), level->second.end());
  if (requests.size() < fewest) return std::nullopt;

  const auto first = shape_of(requests, &Latencies::first_token);
  const auto token = shape_of(requests, &Latencies::token);
  const auto kept_at = [&](double part) {
    const auto below = [](double excess, double width) {
      return std::erfc(excess / width / std::numbers::sqrt2) / 2;
    };
    const Latencies slowdown = slowdown_at(part);
    double sum = 0;
    for (const Latencies& request : requests) {
      sum += below(request.first_token + std::log(slowdown.first_token), first.second) *
             below(request.token + std::log(slowdown.token), token.second);
    }
    return sum / static_cast<double>(requests.size());
  };
  const double best = kept_at(1);
  // Where most miss anyway, a lower clock would only make them wait longer.
  const auto is_safe = [&](double part) { return best > 0.5 && best - kept_at(part) <= risk; };
  const auto safe = std::partition_point(parts.begin() + 1, parts.end(), is_safe) - parts.begin();
  return Outlook{std::exp(token.first), static_cast<std::size_t>(safe - 1)};
}

}  // namespace joulemark::detail::inline latency_tuning_folder
