#include "meter/meter_impl.h"

#include "base/text.h"
#include "load/load.h"

namespace joulemark::detail::inline meter_folder {
namespace {

Settings settings_from(const MeterOptions& options) {
  Settings settings;
  if (!options.config.empty()) apply_config(options.config, settings);
  const auto set = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) settings.set(name, value);
  };
  set("devices", options.devices);
  set("sensors", options.sensors);
  set("require", options.require);
  set("output", options.output);
  set("job", options.job);
  if (options.interval) settings.set_interval(*options.interval);
  if (options.estimates) settings.wanted.estimates = *options.estimates;
  for (const auto& [key, value] : options.labels) settings.set_label(key, value);
  return settings;
}

}  // namespace

std::shared_ptr<MeterImpl> MeterImpl::make(const MeterOptions& options) {
  return make(settings_from(options), options.window_log);
}

std::shared_ptr<MeterImpl> MeterImpl::make(Settings settings, Path window_log) {
  return {new MeterImpl(std::move(settings), std::move(window_log)), [](MeterImpl* meter) {
            if (meter->inherited()) return;
            meter->stop();
            delete meter;
          }};
}

void MeterImpl::start() {
  process_.check();
  const std::lock_guard control(control_mutex_);
  if (const std::lock_guard lock(mutex_); running_) return;
  Selection selection = select_here(settings_.wanted);
  const bool first = !storage_;
  if (first) storage_ = std::make_shared<Storage>(settings_, Storage::Runs::several);
  try {
    if (!window_log_ && !window_log_path_.empty()) {
      window_log_ = std::make_shared<WindowLogWriter>(window_log_path_, selection.devices);
    }
    auto run = std::make_shared<MeterSession>(std::move(selection), settings_, storage_,
                                              window_log_, kept_bytes_);
    const std::lock_guard lock(mutex_);
    running_ = std::move(run);
    named_.clear();
  } catch (const Error&) {
    if (first) std::exchange(storage_, nullptr)->discard();
    throw;
  }
}

void MeterImpl::stop() {
  if (inherited()) return;
  const std::lock_guard control(control_mutex_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<MeterSession> run = std::exchange(running_, nullptr);
  lock.unlock();
  if (!run) return;
  finished_.push_back(run->stop());
  if (storage_->scratch() == nullptr) return;
  // Many short runs are as much as one long one. The latest is bounded by itself.
  const std::size_t latest = RegionBook::of(*finished_.back().run).size();
  if (std::exchange(earlier_bytes_, earlier_bytes_ + latest) <= kept_bytes_) return;
  try {
    for (; discarded_runs_ + 1 < finished_.size(); ++discarded_runs_)
      RegionBook::of(*finished_[discarded_runs_].run).discard_all(finished_[discarded_runs_]);
    earlier_bytes_ = latest;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next stop tries again.
  }
}

void MeterImpl::shut_down() {
  if (inherited()) return;
  stop();
  const std::lock_guard control(control_mutex_);
  if (storage_) storage_->remove_temporary();
}

std::shared_ptr<MeterSession> MeterImpl::running() const {
  process_.check();
  const std::lock_guard lock(mutex_);
  if (!running_) throw not_running();
  return running_;
}

std::shared_ptr<LiveWindow> MeterImpl::open(const std::string& name, const std::string& devices,
                                            std::uint64_t task, bool marked) {
  return running()->open(name, devices, task, marked);
}

bool MeterImpl::has_devices(const std::string& devices) const {
  return running()->has_devices(devices);
}

void MeterImpl::begin(const std::string& name, const std::string& devices, std::uint64_t task) {
  process_.check();
  const std::lock_guard lock(mutex_);
  if (!running_) throw not_running();
  const auto [first, last] = named_.equal_range(name);
  const auto of_caller = [&](const auto& entry) {
    return entry.second.thread == std::this_thread::get_id() && entry.second.task == task;
  };
  if (std::any_of(first, last, of_caller)) {
    throw Error(text("the window {} is already open", in_quotes(name)),
                "End or cancel it first, or use another name");
  }
  named_.emplace_hint(last, name,
                      Named{std::this_thread::get_id(), task, running_->open(name, devices, task)});
}

std::shared_ptr<LiveWindow> MeterImpl::end(const std::string& name, bool cancelled,
                                           std::uint64_t task) {
  process_.check();
  std::unique_lock lock(mutex_);
  const auto [first, last] = named_.equal_range(name);
  if (first == last)
    throw Error(text("there is no open window {}", in_quotes(name)),
                "Call begin() with that name first");
  const auto of_caller = std::find_if(first, last, [&](const auto& entry) {
    return entry.second.thread == std::this_thread::get_id() && entry.second.task == task;
  });
  auto window = std::move(named_.extract(of_caller != last ? of_caller : first).mapped().window);
  lock.unlock();
  window->close(cancelled);
  return window;
}

std::map<std::string, std::optional<Watts>> MeterImpl::power() const { return running()->power(); }

Serving MeterImpl::settle_requests() {
  const std::lock_guard control(control_mutex_);
  const TalliedRun run = running()->snapshot();
  return RegionBook::of(*run.run).settle_requests(run);
}

Report MeterImpl::report(bool whole) const {
  process_.check();
  const std::lock_guard control(control_mutex_);
  std::vector<TalliedRun> runs = finished_;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<MeterSession> run = running_;
  lock.unlock();
  if (run) runs.push_back(whole ? run->snapshot() : run->glance());
  if (runs.empty()) throw Error("this Meter has not measured anything", "Call start() first");
  return whole ? with_footprint(own_report(runs), settings_.rates) : analyze(runs).report;
}

}  // namespace joulemark::detail::inline meter_folder
