#include "record/recorder.h"

#include "record/launch.h"

namespace joulemark::detail::inline record_folder {
namespace {

constexpr Nanos flush_leeway = 100ms;

/// Each rank on a machine may poll the same GPUs. A shorter interval than usual asks for the cost.
void share_budgets(std::vector<Device>& devices, Nanos interval) {
  const auto budgeted = [](const Device& device) { return device.cpu_budget < 1; };
  const auto pollers = std::ranges::count_if(devices, budgeted) * Launch::current().ranks_here;
  for (Device& device : devices) {
    if (!budgeted(device)) continue;
    device.cpu_budget = interval < 20ms ? 1
                                        : std::min(device.cpu_budget,
                                                   gpus_cpu_budget / static_cast<double>(pollers));
  }
}

}  // namespace

Recorder::Recorder(Selection selection, Header header, Clock& clock)
    : clock_(clock), header_(std::move(header)) {
  header_.host = host_name();
  header_.boot = read_word("/proc/sys/kernel/random/boot_id");
  if (header_.boot.empty()) header_.boot = unique_suffix();
  header_.scopes = std::move(selection.scopes);
  header_.kernel_sensors = selection.kernel_sensors;
  std::ranges::move(selection.warnings, std::back_inserter(header_.warnings));
  share_budgets(selection.devices, header_.interval);
  std::vector<Poller> pollers;
  Nanos longest_period{};
  for (Device& device : selection.devices) {
    if (!device.sensors.empty()) {
      pollers.emplace_back(device, header_.channels.size(), header_.interval, clock_);
    }
    for (Sensor& sensor : device.sensors) {
      sensor.channel.device = static_cast<std::uint32_t>(header_.devices.size());
      if (sensor.channel.quantity == Quantity::energy) {
        longest_period = std::max(longest_period, sensor.channel.period);
      }
      header_.channels.push_back(sensor.channel);
    }
    header_.devices.push_back(std::move(device.info));
  }
  patience_ += 3 * longest_period;

  const Nanos before = clock_.time();
  sampler_ = std::make_unique<Sampler>(std::move(pollers), clock_);
  sampler_->request(Demand::edge(before, 0ns), patience_);
  header_.begin = clock_.time();
  header_.wall_begin = wall_time();
  // Catching the first updates exactly tells how much of the first one predates the run.
  if (longest_period > 5ms)
    sampler_->request(Demand::edge(0ns, header_.begin + longest_period), 0ns);
}

void Recorder::start(std::vector<Sink*> live, const Path& log, Nanos unwritten_for,
                     std::function<Nanos()> after_turn) {
  live_ = std::move(live);
  log_path_ = log;
  const auto write = [this, unwritten_for, due = Nanos(), after = std::move(after_turn)]() mutable {
    sampler_->look_for_hangs();
    if (const Nanos time = clock_.time(); time >= due) {
      due = time + unwritten_for;
      flush();
    }
    return after();
  };
  // With this leeway the kernel wakes the writer along with the sampler, while the caches are warm.
  writer_ = clock_.repeat(write, flush_leeway);
}

void Recorder::end(std::optional<int> exit_status) {
  // Under the lock, so that no later sample is passed on before the ending.
  const std::lock_guard lock(mutex_);
  if (end_) return;
  const Ending ending{end_.emplace(clock_.time()), exit_status};
  sampler_->request(Demand::edge(ending.time, ending.time), 0ns);
  for (Sink* sink : live_) sink->end(ending);
  unwritten_.emplace_back(ending);
}

std::optional<Warning> Recorder::stop(std::optional<int> exit_status) {
  end(exit_status);
  sampler_->request(Demand::edge(end_.value_or(0ns), end_.value_or(0ns)), patience_);
  writer_.reset();
  flush();
  const std::scoped_lock lock(log_mutex_, mutex_);
  for (Sink* sink : live_) sink->close();
  if (!log_) return std::nullopt;
  log_->close();
  return log_->failure();
}

void Recorder::warn(const Warning& warning) {
  const std::lock_guard lock(mutex_);
  for (Sink* sink : live_) sink->warning(warning);
  unwritten_.emplace_back(warning);
}

void Recorder::read_now() { sampler_->request({.read_after = clock_.time()}, 100ms); }

void Recorder::await(Nanos time) { sampler_->request({time, time}, patience_); }

void Recorder::collect() {
  Batch batch = sampler_->take();
  for (Fault& fault : batch.faults) {
    for (Sink* sink : live_) sink->fault(fault);
    unwritten_.emplace_back(std::move(fault));
  }
  if (batch.samples.empty()) return;
  for (Sink* sink : live_) sink->samples(batch.samples);
  auto* open = unwritten_.empty() ? nullptr : std::get_if<std::vector<Sample>>(&unwritten_.back());
  if (open != nullptr) {
    open->insert(open->end(), batch.samples.begin(), batch.samples.end());
  } else {
    unwritten_.emplace_back(std::move(batch.samples));
  }
}

void Recorder::flush() {
  const std::lock_guard log_lock(log_mutex_);
  const std::vector<Event> events = inspect([this] { return std::exchange(unwritten_, {}); });
  if (log_path_.empty()) return;
  if (!log_) log_.emplace(log_path_, header_);
  for (const Event& event : events) {
    if (const auto* samples = std::get_if<std::vector<Sample>>(&event)) log_->samples(*samples);
    if (const auto* fault = std::get_if<Fault>(&event)) log_->fault(*fault);
    if (const auto* ending = std::get_if<Ending>(&event)) log_->end(*ending);
    if (const auto* warning = std::get_if<Warning>(&event)) log_->warning(*warning);
  }
}

bool Recorder::keep_log_from(std::size_t offset, Nanos begin) {
  Header header = header_;
  header.wall_begin += begin - header.begin;
  header.begin = begin;
  const std::lock_guard lock(log_mutex_);
  const bool trimmed = log_ && offset > 0 && log_->keep_from(offset, header);
  if (log_ && (!std::exchange(told_of_trimming_, true) || trimmed)) {
    log_->warning(
        {"recording-partial",
         "This is the end of a temporary recording, whose earlier part was folded into "
         "the run's own result and removed. Its figures lack that part. Record with -o."});
  }
  return trimmed;
}

}  // namespace joulemark::detail::inline record_folder
