#include "regions/sensor_traits.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// What NVIDIA's cards average, as measured by Yang, Adámek and Armour (SC24). With some drivers
/// the plain reading is the instant one, so it may be either.
struct Card {
  std::string_view names;  ///< Words, any one of which is in the card's name.
  Nanos instant;
  Nanos plain;
  Watts limit;  ///< The highest that any make of these cards allows.
};
constexpr std::array cards{
    Card{"a100 a800", 25ms, 25ms, {500}},
    Card{"a30", 25ms, 25ms, {165}},
    Card{"h100 h200 h800", 25ms, 1s, {700}},
    Card{"gh200", 25ms, 1s, {1000}},
    Card{"v100 v100s", 10ms, 10ms, {450}},
    Card{"p100 p40 1080 1070 1060", 10ms, 10ms, {400}},
    Card{"t4", 100ms, 100ms, {70}},
    Card{"2080 2070 2060 1660 1650", 100ms, 100ms, {450}},
    Card{"l4", 100ms, 1s, {72}},
    Card{"a10 a4000", 100ms, 1s, {150}},
    Card{"a10g a40 a5000 a6000 l40 l40s ada 3060 3070 4060 4070", 100ms, 1s, {370}},
    Card{"3080 3090 4080", 100ms, 1s, {550}},
    Card{"4090", 100ms, 1s, {670}}};

const Card* card_named(std::string name) {
  std::ranges::replace(name, '-', ' ');
  const std::string lowered = lower(name);
  const auto words = split(lowered, ' ');
  for (const Card& card : cards) {
    if (std::ranges::find_first_of(words, split(card.names, ' ')) != words.end()) return &card;
  }
  return nullptr;
}

std::vector<SensorTraits::Averaging> likely_averagings(const DeviceInfo& info,
                                                       const Channel& channel) {
  // Most of NVIDIA's cards average one of the first three. Any other must prove itself.
  constexpr double unknown = 2 * SensorTraits::unusual;
  std::vector<SensorTraits::Averaging> all{{100ms, 0},       {25ms, 4},       {1s, 4},
                                           {10ms, unknown},  {20ms, unknown}, {50ms, unknown},
                                           {200ms, unknown}, {500ms, unknown}};
  const bool instant = lower(channel.source).find("instant") != std::string::npos;
  if (instant) std::erase_if(all, [](const auto& entry) { return entry.length > usual_period; });
  if (const Card* card = card_named(info.name)) {
    for (auto& [length, penalty] : all)
      penalty = length == card->instant || (!instant && length == card->plain)
                    ? 0
                    : penalty + 2 * unknown;
  }
  std::ranges::stable_sort(all, {}, &SensorTraits::Averaging::penalty);
  return all;
}

}  // namespace

SensorTraits SensorTraits::of(const Header& header, std::size_t device, Basis basis,
                              std::optional<Nanos> averaging) {
  const DeviceInfo& info = header.devices[device];
  SensorTraits traits{.cumulative = method_of(basis) != Method::power,
                      .interval = std::max<Nanos>(header.interval, 1us)};
  if (basis == Basis::estimate && info.model) {
    traits.interval = busy_time_interval(header.interval);
    traits.swing = info.model->full - info.model->idle;
    traits.constant = traits.swing == Watts{};
    return traits;
  }
  const Channel& channel = *header.channel(device, quantity_of(basis));
  traits.period = channel.period;
  traits.trail = channel.trail();
  if (!averaging) averaging = channel.averaging;
  if (!traits.cumulative)
    traits.averagings =
        averaging ? std::vector{Averaging{*averaging}} : likely_averagings(info, channel);
  traits.constant = info.stated.has_value();
  traits.limit = info.limit;
  if (const Card* card = card_named(info.name)) traits.rated = card->limit;
  traits.queued = kind_of(info.id) == "gpu";
  // A card that idles at 50 W may well run a kernel at 400.
  if (traits.queued && info.backend != "jetson") traits.swing = {300};
  return traits;
}

Nanos SensorTraits::pace() const {
  return std::max({interval, period, !cumulative && period == 0ns ? usual_period : 0ns});
}

Nanos SensorTraits::longest_averaging() const {
  return std::ranges::max(averagings, {}, &Averaging::length).length;
}

Joules SensorTraits::hole_error(const Segment& segment) const {
  const Nanos usual = std::max(pace(), usual_period);
  if (segment.method != Method::power || segment.length() < usual * 3 / 2) return {};
  return std::max(swing, segment.joules / segment.length()) * 0.3 * (segment.length() - usual);
}

}  // namespace joulemark::detail::inline regions_folder
