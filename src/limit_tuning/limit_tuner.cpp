#include "limit_tuning/limit_tuner.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/errors.h"
#include "base/text.h"
#include "optimize/objective.h"

namespace joulemark::detail::inline limit_tuning_folder {
namespace {

/// Empty if there is no such file yet. Throws SystemError.
std::string cache_content(const Path& path) {
  const auto content = read_file(path, largest_limit_cache + 1);
  if (!content && errno != ENOENT)
    throw SystemError(errno, "it cannot be read", "Name another file");
  return content.value_or("");
}

}  // namespace

std::vector<TuningOptions::Count> TuningOptions::counts() {
  return {{"wait_steps", &pacing.wait_steps, 0},
          {"warmup_steps", &pacing.warmup_steps, 0},
          {"measured_steps", &pacing.measured_steps, 1},
          {"limit_step", &limit_step, 5}};
}

void TuningOptions::check() {
  Objective::of(selector, {1});
  for (const auto& [name, value, least, most] : counts()) check_count(*value, name, least, most);
}

LimitTuner::LimitTuner(TuningOptions options, TuningHost host, StepMeter::Source windows,
                       std::function<void()> synchronize)
    : options_(std::move(options)), host_(std::move(host)) {
  options_.check();
  try {
    TunedGpus& gpus = gpus_.emplace(host_);
    const std::vector<Watts> limits = gpus.limits(options_.limit_step);
    if (limits.size() < 2)
      throw Error(text("no limit is allowed at a step of {} W below {} W", options_.limit_step,
                       limits.front().value),
                  "Try a smaller step, or ask an administrator for a wider range");
    options_.pacing.shortest_probe = gpus.shortest_probe();
    LimitPolicy& policy = policy_.emplace(
        limits,
        optimize::PowerLimitOptions{options_.selector, gpus.max_watts(), options_.exhaustive},
        options_.pacing);
    active_ = true;
    use_cache(gpus, policy);
    if (!windows) {
      session_ =
          std::make_unique<Session>(Selection{.devices = gpus.held()}, Settings{},
                                    Session::Options{.has_windows = true, .clock = host_.clock});
      windows = StepMeter::windows_of(*session_, [this] { return host_.clock->time(); });
    }
    std::vector<std::string> ids;
    for (const Device& gpu : gpus.held()) ids.push_back(gpu.info.id);
    meter_ = std::make_unique<StepMeter>(std::move(windows), ids, std::move(synchronize));
  } catch (const Error& error) {
    give_up(error);
  }
}

LimitTuner::~LimitTuner() {
  if (process_.inherited()) std::ignore = session_.release();  // Its locks may be held for good.
}

void LimitTuner::use_cache(const TunedGpus& gpus, LimitPolicy& policy) {
  const auto reject = [&](const Error& error) {
    if (gpus.leads())
      warn({"cache-unused", text("The cache {} is not used: {}", in_quotes(options_.cache.native()),
                                 error.what())});
  };
  // Hosts may not share their files, so the first rank's counts for all. It is checked first, so
  // that the others never get a damaged one.
  std::string content;
  try {
    if (gpus.leads() && !options_.cache.empty())
      std::ignore = LimitCache(content = cache_content(options_.cache));
  } catch (const Error& error) {
    reject(error);
    content.clear();
    options_.cache.clear();  // It may be something else, so it is not replaced either.
  }
  const LimitCache cache(gpus.from_first(content));
  try {
    if (const auto curve =
            cache.find({gpus.description(), options_.workload}, gpus.limits(options_.limit_step)))
      policy.adopt(*curve);
  } catch (const Error& error) {
    reject(error);
  }
}

void LimitTuner::write_cache(const TunedGpus& gpus, const LimitPolicy& policy) {
  const Path& path = options_.cache;
  if (path.empty() || !gpus.leads()) return;
  try {
    std::error_code ignored;
    const Path folder = std::filesystem::absolute(path, ignored).parent_path();
    std::filesystem::create_directories(folder, ignored);
    // Jobs that share the file take turns, where the file system lets them.
    const File turn(folder, O_RDONLY | O_DIRECTORY);
    for (const Nanos end = host_.clock->time() + 1s;
         flock(turn.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         host_.clock->time() < end;)
      host_.clock->sleep(5ms);
    const LimitCache cache(cache_content(path));
    if (const auto content =
            cache.with({gpus.description(), options_.workload}, policy.result().curve))
      replace_file(path, *content);
  } catch (const Error& error) {
    warn({"cache-unwritten",
          text("The curve was not saved in {}: {}", in_quotes(path.native()), error.what())});
  }
}

bool LimitTuner::step() {
  if (!active_ || !gpus_ || !policy_) return false;
  TunedGpus& gpus = *gpus_;
  LimitPolicy& policy = *policy_;
  const ProbeSchedule& schedule = policy.schedule();
  const Watts before = schedule.limit;
  const bool relieved = stall_watchdog_.disarm();
  if (relieved) {
    discard();
    settled_ = host_.clock->time() + nanos(settling_time);
  }
  if (position_ == schedule.skipped + schedule.measured) pause();
  try {
    if (position_ == schedule.skipped + schedule.measured + schedule.trailing) decide(gpus, policy);
  } catch (const Error& error) {
    give_up(error);
    return true;
  }
  gpus.set_limit(schedule.limit);
  if (const auto longest = policy.longest_probe_step())
    stall_watchdog_.arm(host_.clock->time() + nanos(*longest));
  if (position_ >= schedule.skipped && position_ < schedule.skipped + schedule.measured &&
      host_.clock->time() >= settled_)
    meter_->add_step();
  ++position_;
  return relieved || schedule.limit != before;
}

void LimitTuner::decide(TunedGpus& gpus, LimitPolicy& policy) {
  constexpr int most_failures = 8;
  const StepTotals totals = gpus.combine(meter_->collect());
  position_ = 0;
  failures_ = totals.steps > 0 ? 0 : failures_ + 1;
  if (failures_ == most_failures) {
    throw Error("its steps could not be measured",
                "Check that the sensor works, that nothing else sets the limit, and that "
                "evaluations are announced before they begin");
  }
  const bool cached = policy.result().cached;
  if (policy.observe(totals)) write_cache(gpus, policy);
  if (cached && !policy.result().cached && gpus.leads())
    warn({"cache-unused",
          "The cached curve does not fit these steps, so the limits are searched anew."});
}

void LimitTuner::pause() {
  if (meter_) meter_->close(true);
}

void LimitTuner::discard() {
  if (meter_) meter_->close(false);
}

void LimitTuner::finish() {
  active_ = false;
  stall_watchdog_.disarm();
  try {
    if (gpus_) gpus_->release();
  } catch (const Error& error) {
    warn({"restore-failed", error.what()});
  }
  discard();
  session_.reset();
}

void LimitTuner::warn(const Warning& warning) { host_.warn(warnings_.emplace_back(warning)); }

void LimitTuner::give_up(const Error& error) {
  warn({"not-tuned",
        text("The power limit is {} tuned: {}", active_ ? "no longer" : "not", error.what())});
  finish();
}

TuningReport LimitTuner::report() const {
  return {gpus_ ? gpus_->description() : "", policy_ ? policy_->result() : TuningResult{},
          warnings_};
}

}  // namespace joulemark::detail::inline limit_tuning_folder
