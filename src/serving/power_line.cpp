#include "serving/power_line.h"

#include <cmath>
#include <numbers>

#include "analysis/segments.h"
#include "regions/sensor_traits.h"

namespace joulemark::detail::inline serving_folder {
namespace {

std::vector<Blur> blurs_of(const Header& header, std::size_t device, Basis basis) {
  const SensorTraits traits = SensorTraits::of(header, device, basis);
  const double pace = seconds(traits.pace());
  // A reading is on average half an update old.
  const double age = traits.cumulative ? 0 : seconds(usual_period) / 2;
  std::vector<Blur> blurs;
  for (const auto& [length, penalty] : traits.averagings) {
    const double averaging = seconds(std::max(length, traits.cumulative ? 0ns : usual_period));
    const Blur blur{std::hypot(averaging, std::numbers::sqrt2 * pace),
                    age + averaging / 2 - seconds(traits.trail)};
    if (blurs.empty() || (penalty < SensorTraits::unusual && blur.width != blurs.back().width))
      blurs.push_back(blur);
  }
  return blurs;
}

}  // namespace

void PowerLine::reach(double from, double to) {
  constexpr double finest = 0.05;
  constexpr double most_bins = 1e6;
  Grid grid{.width = std::max(finest, (to - from) / most_bins)};
  // Bins that stay in place lose no detail.
  grid.begin = std::floor(from / grid.width) * grid.width;
  grid.size = static_cast<std::size_t>(std::max(to - grid.begin, 0.0) / grid.width) + 1;
  for (PerBin* values : {&watts_, &read_, &expected_}) {
    const Integral before(grid_, *values);
    *values = PerBin(grid.size);
    for (std::size_t bin = 0; bin < grid.size; ++bin)
      (*values)[bin] = before.mean(grid.middle(bin), grid.width);
  }
  grid_ = grid;
}

void PowerLine::add(const RunPlacement& placement, const Report& report) {
  const auto counts = [&](const Contribution& device) {
    return device.basis && report.devices[device.index].in_total;
  };
  const auto add_to = [&](PerBin& values, Nanos from, Nanos to, double rate) {
    const double first = grid_.place(seconds(from + placement.offset));
    const double last = grid_.place(seconds(to + placement.offset));
    for (auto bin = static_cast<std::size_t>(first); static_cast<double>(bin) < last; ++bin) {
      const auto edge = static_cast<double>(bin);
      values[bin] += rate * std::max(std::min(last, edge + 1) - std::max(first, edge), 0.0);
    }
  };
  for (std::size_t device = 0; device < placement.devices.size(); ++device) {
    const Contribution& part = placement.devices[device];
    if (!counts(part)) continue;
    add_to(expected_, part.from, placement.end, 1);
    if (part.joules <= costliest_ || !part.basis) continue;
    costliest_ = part.joules;
    blurs_ = blurs_of(placement.run->header(), device, *part.basis);
  }
  visit_segments(
      placement, [&](std::size_t device, const Segment& segment, const Status& /*status*/) {
        const Segment part = segment.within(placement.devices[device].from, placement.end);
        if (!counts(placement.devices[device]) || part.length() == 0ns) return;
        add_to(watts_, part.start, part.end, (part.joules / part.length()).value);
        add_to(read_, part.start, part.end, 1);
      });
}

double PowerLine::covered(std::size_t bin) const {
  return std::min(read_[bin] / std::max(expected_[bin], 1.0), 1.0);
}

}  // namespace joulemark::detail::inline serving_folder
