#include "joulemark/meter.h"

#include <mutex>

#include "api/session.h"
#include "base/text.h"

namespace joulemark {
namespace {

detail::Settings settings_from(const MeterOptions& options) {
  detail::Settings settings;
  if (!options.config.empty()) apply_config(options.config, settings);
  const auto set = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) settings.set(name, value);
  };
  set("devices", options.devices);
  set("sensors", options.sensors);
  set("require", options.require);
  set("output", options.output);
  set("job", options.job);
  if (options.interval) set("interval", detail::text("{}", options.interval->count()));
  if (options.estimates) settings.wanted.estimates = *options.estimates;
  for (const auto& [key, value] : options.labels) settings.set_label(key, value);
  return settings;
}

}  // namespace

class Meter::State {
 public:
  std::mutex mutex;
  detail::Settings settings;
  std::optional<detail::Storage> storage;
  std::vector<detail::TalliedRun> finished;
  std::optional<detail::Session> running;
};

Meter::Meter(const MeterOptions& options) : state_(std::make_unique<State>()) {
  state_->settings = settings_from(options);
}

Meter::~Meter() { stop(); }

void Meter::start() {
  const std::lock_guard lock(state_->mutex);
  if (state_->running) return;
  detail::Selection selection = detail::select_here(state_->settings.wanted);
  if (!state_->storage) state_->storage.emplace(state_->settings);
  state_->running.emplace(std::move(selection), state_->settings, *state_->storage);
}

void Meter::stop() {
  const std::lock_guard lock(state_->mutex);
  if (!state_->running) return;
  state_->running->stop();
  state_->finished.push_back(state_->running->snapshot());
  state_->running.reset();
}

Report Meter::report() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<detail::TalliedRun> runs = state_->finished;
  if (state_->running) runs.push_back(state_->running->snapshot());
  if (runs.empty()) throw Error("this Meter has not measured anything", "Call start() first");
  return analyze(runs).report;
}

}  // namespace joulemark
