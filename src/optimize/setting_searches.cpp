// The public faces of ExactSearch. Copies share one until they are told something.

#include "optimize/exact_search.h"

namespace joulemark::optimize {

struct SearchState : detail::ExactSearch {
  using ExactSearch::ExactSearch;
};

namespace {

std::shared_ptr<const SearchState> told(SearchState search, const detail::Point& point) {
  search.tell(point);
  return std::make_shared<const SearchState>(std::move(search));
}

std::optional<Watts> as_watts(std::optional<double> setting) {
  return setting ? std::optional(Watts{*setting}) : std::nullopt;
}

std::optional<int> as_clock(std::optional<double> setting) {
  return setting ? std::optional(static_cast<int>(*setting)) : std::nullopt;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): it runs once.
PowerLimitSearch::PowerLimitSearch(std::vector<Watts> limits, PowerLimitOptions options) {
  std::vector<double> settings;
  for (const Watts limit : limits) settings.push_back(limit.value);
  state_ = std::make_shared<const SearchState>(SearchState(
      {detail::Knob::limit, settings}, options.selector, options.max_watts, options.exhaustive));
}

std::optional<Watts> PowerLimitSearch::ask() const { return as_watts(state_->ask()); }
std::optional<Watts> PowerLimitSearch::best() const { return as_watts(state_->best()); }

void PowerLimitSearch::tell(const Measurement& measurement) {
  state_ = told(*state_, {measurement.limit.value, measurement.joules, measurement.seconds});
  measurements_.clear();
  for (const detail::Point& point : state_->points())
    measurements_.push_back({{point.setting}, point.joules, point.seconds});
}

ClockSearch::ClockSearch(const std::vector<int>& clocks, const ClockOptions& options)
    : state_(std::make_shared<const SearchState>(SearchState(
          {detail::Knob::clock, {clocks.begin(), clocks.end()}},
          std::visit([](auto selector) { return Selector(selector); }, options.selector),
          options.max_watts, options.exhaustive))) {}

std::optional<int> ClockSearch::ask() const { return as_clock(state_->ask()); }
std::optional<int> ClockSearch::best() const { return as_clock(state_->best()); }

void ClockSearch::tell(const ClockMeasurement& measurement) {
  state_ = told(*state_,
                {static_cast<double>(measurement.clock), measurement.joules, measurement.seconds});
  measurements_.clear();
  for (const detail::Point& point : state_->points())
    measurements_.push_back({static_cast<int>(point.setting), point.joules, point.seconds});
}

}  // namespace joulemark::optimize
