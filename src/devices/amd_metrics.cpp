#include "devices/amd_metrics.h"

#include <cstring>

#include "devices/attribute.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct MetricsVersion {
  int format = 0;
  int content = 0;
};

MetricsVersion metrics_version(const Path& metrics) {
  const std::string head = read_file(metrics, 4).value_or("");
  return head.size() == 4 ? MetricsVersion{head[2], head[3]} : MetricsVersion{};
}

template <class Integer>
Read field_reader(const Path& metrics, std::size_t offset) {
  return [file = std::make_shared<Attribute>(metrics, offset + sizeof(Integer)), offset] {
    const std::string_view bytes = file->read().value_or("");
    Integer value = ~Integer{};  // All ones also marks a field that the firmware left empty.
    if (bytes.size() == offset + sizeof value) std::memcpy(&value, &bytes[offset], sizeof value);
    return value == ~Integer{} ? file->failure() : Reading::of(static_cast<std::int64_t>(value));
  };
}

}  // namespace

std::optional<Sensor> amd_energy_counter(const Path& metrics) {
  const auto [format, content] = metrics_version(metrics);
  if (format != 1 || content < 1 || content > 8) return std::nullopt;
  std::size_t offset = 24;
  if (content == 5) offset = 88;
  if (content == 6) offset = 16;
  return Sensor{{.quantity = Quantity::energy,
                 .scale = 0x1p-16,
                 .range = content <= 3 ? 0x1p32 : 0,  // Some of that firmware fills only 32 bits.
                 .period = 1ms,
                 .suspect = true,
                 .source = metrics},
                field_reader<std::uint64_t>(metrics, offset)};
}

std::optional<Sensor> amd_throttling(const Path& metrics) {
  const auto [format, content] = metrics_version(metrics);
  if (format != 1 || content != 3) return std::nullopt;
  // Only version 1.3 has reasons that mean the same on every chip: power and current limits in
  // the low half, and temperature in the high half.
  constexpr std::size_t offset = 112;
  // RDNA 3 and 4 set the hot spot's bit even when they are cold.
  constexpr std::uint64_t hot_spot = std::uint64_t{1} << 36U;
  return Sensor{{.quantity = Quantity::throttle, .source = metrics},
                [read = field_reader<std::uint64_t>(metrics, offset)] {
                  Reading reading = read();
                  const auto bits = static_cast<std::uint64_t>(reading.value) & ~hot_spot;
                  reading.value =
                      ((bits & 0xFFFFFFFFU) != 0 ? 0x4 : 0) + (bits >> 32U != 0 ? 0x20 : 0);
                  return reading;
                }};
}

bool has_apu_metrics(const Path& metrics) {
  const int format = metrics_version(metrics).format;
  return format == 2 || format == 3;
}

}  // namespace joulemark::detail::inline devices_folder
