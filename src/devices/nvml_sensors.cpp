#include "devices/nvml_sensors.h"

#include <bit>

#include "base/text.h"

namespace joulemark::detail::nvml {
namespace {

struct Answer {
  Status status = success;
  std::int64_t value = 0;
};

/// Calls a function whose last parameter receives the result, and picks a number out of that.
template <class Result, class Call, class Pick = std::identity>
Answer ask(Call call, Pick pick = {}) {
  Result result{};
  const Status status = call(&result);
  return {status, static_cast<std::int64_t>(std::invoke(pick, result))};
}

template <class Result, class Pick = std::identity>
auto query(Function<Handle, Result*> Api::* function, Pick pick = {}) {
  return [=](const Api& api, Handle handle) {
    return ask<Result>([&](Result* out) { return (api.*function)(handle, out); }, pick);
  };
}

auto query(Function<Handle, int, unsigned*> Api::* function, int which) {
  return [=](const Api& api, Handle handle) {
    return ask<unsigned>([&](unsigned* out) { return (api.*function)(handle, which, out); });
  };
}

[[gnu::hot]] std::int64_t value_of(const Field& field) {
  switch (field.type) {
    case as_double: {
      const auto number = std::bit_cast<double>(field.bits);
      return number >= 0 && number < 1e18 ? static_cast<std::int64_t>(number) : 0;
    }
    case as_u32:
      return static_cast<std::uint32_t>(field.bits);
    case as_i32:
      return static_cast<std::int32_t>(field.bits);
    case as_u16:
      return static_cast<std::uint16_t>(field.bits);
    default:
      return static_cast<std::int64_t>(field.bits);
  }
}

auto power_field(unsigned id, unsigned scope) {
  return [=](const Api& api, Handle handle) {
    Field field{.id = id, .scope = scope};
    Status status = api.fields(handle, 1, &field);
    if (status == success) status = field.status;
    // Some drivers answer 0 mW for a field or scope that they do not support.
    if (status == success && value_of(field) <= 0) status = not_supported;
    return Answer{status, value_of(field)};
  };
}

Answer scope_power(const Api& api, Handle handle, unsigned scope) {
  const Answer instant = power_field(field_instant_power, scope)(api, handle);
  return instant.status == success ? instant : power_field(field_average_power, scope)(api, handle);
}

/// How a generation's sensor behaves, from Yang, Adámek and Armour (SC24, arXiv 2312.02741).
struct Timing {
  Nanos period = 100ms;
  std::optional<Nanos> instant_averaging;
  std::optional<Nanos> default_averaging;
};

Timing timing_of(const Api& api, Handle handle, bool averages) {
  const auto architecture = query(&Api::architecture)(api, handle).value;
  switch (architecture) {
    case pascal:
    case volta:
      return {20ms, 10ms, 10ms};
    case turing:
      return {100ms, 100ms, 100ms};
    case ampere:
      if (averages) return {100ms, 100ms, 1s};
      // GA100 is the one Ampere chip without a one-second average. An old driver has neither field.
      if (power_field(field_instant_power, scope_gpu)(api, handle).status != success)
        return {100ms, 25ms};
      return {100ms, 25ms, 25ms};
    case ada:
      return {100ms, 100ms, 1s};
    case hopper:
      return {100ms, 25ms, 1s};
    default:
      return {.default_averaging = averages ? std::optional(1s) : std::nullopt};
  }
}

/// Without readings of the GPUs alone, each gets an equal part of the whole.
auto part_of_module(const std::vector<Handle>& module, unsigned field) {
  return [module, field](const Api& api, Handle handle) {
    const auto alone = power_field(field, scope_gpu);
    Answer rest = power_field(field, scope_module)(api, handle);
    std::int64_t gpu_alone = 0;
    for (Handle gpu : module) {
      const Answer part = alone(api, gpu);
      if (part.status != success && part.status != not_supported) return part;
      if (part.status != success) continue;
      rest.value -= part.value;
      if (gpu == handle) gpu_alone = part.value;
    }
    return Answer{rest.status, gpu_alone + rest.value / std::ssize(module)};
  };
}

/// The limit may be raised during the run, but not beyond its range. A laptop may tell only the
/// one in force.
std::optional<Watts> highest_limit(const Api& api, Handle handle) {
  unsigned least = 0;
  unsigned most = 0;
  if (api.limit_range(handle, &least, &most) == success && most > 0) return Watts{most * 1e-3};
  if (api.enforced_limit(handle, &most) == success && most > 0) return Watts{1.5 * most * 1e-3};
  return std::nullopt;
}

/// One card's handle, shared by its sensors.
struct Card {
  SharedApi api;
  Handle handle;
  std::string uuid;

  [[gnu::hot]] Reading interpret(Answer answer) {
    if (answer.status == success) return Reading::of(answer.value);
    const bool lost = answer.status == gpu_is_lost || answer.status == reset_required;
    // A card that comes back may do so under a new handle.
    if (Handle fresh{}; lost && api->by_uuid(uuid.c_str(), &fresh) == success) handle = fresh;
    return {lost ? Outcome::lost : Outcome::failed, 0, api->describe(answer.status)};
  }
};

}  // namespace

bool reports_module(const Api& api, Handle handle) {
  const Answer whole = scope_power(api, handle, scope_module);
  if (whole.status != success) return false;
  // The GPU is read on both sides of a second reading, so that an update in between cannot pass
  // for a CPU's worth of difference.
  const Answer before = scope_power(api, handle, scope_gpu);
  const Answer again = scope_power(api, handle, scope_module);
  const Answer after = scope_power(api, handle, scope_gpu);
  return before.status != success || again.value > std::max(before.value, after.value);
}

bool reports_gpu_alone(const Api& api, Handle handle) {
  return scope_power(api, handle, scope_gpu).status == success;
}

void add_sensors(Device& device, const SharedApi& api, Handle handle, Scope scope,
                 const std::vector<Handle>& module) {
  const auto card = std::make_shared<Card>(Card{api, handle, device.info.uuid});
  const auto probe = [&](const Channel& channel, const auto& question, bool intrusive = false) {
    const auto read = [card, question] {
      return card->interpret(question(*card->api, card->handle));
    };
    return device.probe({.channel = channel, .read = read, .intrusive = intrusive});
  };
  const bool whole = scope == Scope::module;
  const auto average = power_field(field_average_power, whole ? scope_module : scope_gpu);
  const bool averages = average(*api, handle).status == success;
  const Timing timing = timing_of(*api, handle, averages);
  const auto power = [&](Quantity quantity, std::optional<Nanos> averaging,
                         const std::string& source) {
    return Channel{.quantity = quantity,
                   .scale = 1e-3,
                   .period = timing.period,
                   .averaging = averaging,
                   .source = whole ? source + " of the module" : source};
  };
  const auto status = [&](Quantity quantity, auto question) {
    return probe({.quantity = quantity, .source = "NVML"}, question);
  };
  // Of all that tell power, only the plain reading is known never to lower the counter.
  const auto probe_harmless = [&](Quantity quantity) {
    const Channel plain =
        power(quantity, averages ? 1s : timing.default_averaging, "NVML power usage");
    if (whole || !probe(plain, query(&Api::power)))
      probe(power(quantity, 1s, "NVML average power"), average);
  };

  if (scope == Scope::part_of_module) {
    if (!probe(power(Quantity::power, 1s, "NVML average power of the module"),
               part_of_module(module, field_average_power))) {
      probe(power(Quantity::power, std::nullopt, "NVML instant power of the module"),
            part_of_module(module, field_instant_power));
    }
  } else {
    // On a module, drivers differ in what the counter covers, so the power readings decide.
    const bool counts = probe({.quantity = Quantity::energy,
                               .scale = 1e-3,
                               .period = timing.period,
                               .suspect = scope != Scope::gpu,
                               .source = "NVML energy counter"},
                              query(&Api::energy), true);
    // Where there is no long average, the plain reading is the instant one.
    const bool same = counts && !whole && !averages && timing.instant_averaging &&
                      timing.instant_averaging == timing.default_averaging &&
                      query(&Api::power)(*api, handle).status == success;
    const bool instant =
        !same && probe(power(Quantity::power, whole ? std::nullopt : timing.instant_averaging,
                             "NVML instant power"),
                       power_field(field_instant_power, whole ? scope_module : scope_gpu), counts);
    if (counts || !instant) probe_harmless(instant ? Quantity::backup_power : Quantity::power);
    if (!whole) device.info.limit = highest_limit(*api, handle);
  }

  status(Quantity::utilization, query(&Api::utilization, &Utilization::gpu));
  if (!status(Quantity::memory, query(&Api::memory_v2, &MemoryV2::used))) {
    status(Quantity::memory, query(&Api::memory, &Memory::used));
  }
  if (!status(Quantity::temperature, query(&Api::temperature_v, &Temperature::celsius))) {
    status(Quantity::temperature, query(&Api::temperature, 0));
  }
  status(Quantity::clock, query(&Api::clock, clock_sm));
  status(Quantity::memory_clock, query(&Api::clock, clock_memory));
  if (!status(Quantity::throttle, query(&Api::clock_events))) {
    status(Quantity::throttle, query(&Api::throttling));
  }
}

}  // namespace joulemark::detail::nvml
