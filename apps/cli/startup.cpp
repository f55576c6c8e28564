#include "startup.h"

#include <unistd.h>

#include <future>

#include "console.h"
#include "footprint/footprint.h"

namespace joulemark::cli {

using namespace std::chrono_literals;

detail::Selection discover_patiently(const detail::SignalGate& gate, const detail::Wanted& wanted,
                                     int failure_status) {
  auto discovery = std::async(std::launch::async, [&] { return detail::select_here(wanted); });
  for (int round = 1;; ++round) {
    if (discovery.wait_for(50ms) == std::future_status::ready) return discovery.get();
    // Exiting in the ordinary way would wait for the thread that hangs.
    if (const auto signal = gate.request_to_end()) _exit(128 + *signal);
    if (round == 100) tell_error("still waiting for a sensor's driver; --devices can leave it out");
    if (round < 1200) continue;
    tell_error(
        "a sensor's driver did not answer in a minute. Leave it out with --devices or --sensors.");
    _exit(failure_status);
  }
}

std::shared_ptr<detail::Storage> prepare_outputs(const detail::Settings& settings) {
  detail::check_rates(settings.rates);
  auto storage = std::make_shared<detail::Storage>(settings);
  try {
    check_target(settings.json);
  } catch (const Error&) {
    storage->discard();
    throw;
  }
  return storage;
}

}  // namespace joulemark::cli
