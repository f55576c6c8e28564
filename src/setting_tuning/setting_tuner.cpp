#include "setting_tuning/setting_tuner.h"

#include <bit>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "control/tunable.h"

namespace joulemark::detail::inline setting_tuning_folder {

std::vector<TuningOptions::Count> TuningOptions::counts() {
  return {{"wait_steps", &pacing.wait_steps, 0},
          {"warmup_steps", &pacing.warmup_steps, 0},
          {"measured_steps", &pacing.measured_steps, 1},
          {"limit_step", &limit_step, 5},
          {"clock_step", &clock_step, 15}};
}

void TuningOptions::check() {
  Objective::of(selector, {1});
  for (const auto& [name, value, least, most] : counts()) check_count(*value, name, least, most);
}

SettingTuner::SettingTuner(TuningOptions options, TuningHost host, TunedLoop loop)
    : options_(std::move(options)), host_(std::move(host)), loop_(std::move(loop)) {
  options_.check();
  if (!loop_.time) loop_.time = [this] { return host_.clock->time(); };
  for (const auto& waits :
       from_all_ranks(host_.gather, [this] { return Json(must_see_work(host_)); })) {
    if (waits.get<bool>()) waits_for_ = options_.pacing.wait_steps + 2;
  }
  try {
    if (waits_for_ == 0) gpus_ = std::make_unique<TunedGpus>(host_, options_.knob);
    if (gpus_ && options_.knob == Knob::limit) begin_search();
  } catch (const Error& error) {
    give_up(error);
  }
}

SettingTuner::~SettingTuner() {
  if (!process_.inherited()) return;
  std::ignore = session_.release();  // Their locks may be held for good.
  std::ignore = gpus_.release();
}

/// At the start of each step before the search.
void SettingTuner::prepare() {
  if (waited_ < waits_for_) return;
  if (!gpus_) gpus_ = std::make_unique<TunedGpus>(host_, options_.knob);
  if (options_.knob == Knob::clock) {
    if (waited_ <= waits_for_ + 1) watched_ = loop_.time();
    if (waited_ > options_.pacing.wait_steps) gpus_->watch_clocks();
    if (!has_watched_clocks()) return;
  }
  begin_search();
}

/// Ranks ask each other only after 2, 4, 8 steps and so on.
bool SettingTuner::has_watched_clocks() const {
  const Pacing& pacing = options_.pacing;
  if (waited_ < pacing.wait_steps + std::max(pacing.warmup_steps, 2) ||
      !std::has_single_bit(static_cast<unsigned>(waited_)))
    return false;
  return gpus_->from_first(loop_.time() - watched_ >= 2 * settling_time ? "yes" : "") == "yes";
}

void SettingTuner::begin_search() {
  const int step = options_.knob == Knob::limit ? options_.limit_step : options_.clock_step;
  LoopRecord record(gpus_->ladder(step), gpus_->max_watts());
  use_cache(record);
  recalled_ = record.recalled();
  NoisySearch search(std::move(record),
                     Goal::of(options_.selector, gpus_->max_watts(), options_.exhaustive));
  options_.pacing.shortest_probe = gpus_->shortest_probe();
  pacer_ = std::make_unique<ProbePacer>(std::move(search), options_.pacing, waited_);
  if (!loop_.windows) {
    session_ =
        std::make_unique<Session>(Selection{.devices = gpus_->held()}, Settings{},
                                  Session::Options{.has_windows = true, .clock = host_.clock});
    loop_.windows = StepMeter::windows_of(*session_, loop_.time);
  }
  std::vector<std::string> ids;
  for (const Device& gpu : gpus_->held()) ids.push_back(gpu.info.id);
  meter_ = std::make_unique<StepMeter>(loop_.windows, ids, loop_.synchronize);
}

void SettingTuner::use_cache(LoopRecord& record) {
  const auto reject = [&](const Error& error) {
    if (gpus_->leads())
      warn({"cache-unused", text("The cache {} is not used: {}", in_quotes(options_.cache.native()),
                                 error.what())});
  };
  // Hosts may not share their files, so the first rank's counts for all. It is checked first, so
  // that the others never get a damaged one.
  std::string content;
  try {
    if (gpus_->leads() && !options_.cache.empty())
      std::ignore = CurveCache(content = read_curve_cache(options_.cache));
  } catch (const Error& error) {
    reject(error);
    content.clear();
    options_.cache.clear();  // It may be something else, so it is not replaced either.
  }
  const CurveCache cache(gpus_->from_first(content));
  try {
    if (const auto curve =
            cache.find({gpus_->description(), options_.workload, options_.knob}, record.ladder()))
      record.recall(curve->points, curve->per_step);
  } catch (const Error& error) {
    reject(error);
  }
}

void SettingTuner::write_cache() {
  if (options_.cache.empty() || !gpus_->leads()) return;
  try {
    store_curve(options_.cache, {gpus_->description(), options_.workload, options_.knob},
                pacer_->standing(0).curve, *host_.clock);
  } catch (const Error& error) {
    warn({"cache-unwritten",
          text("The curve was not saved in {}: {}",
               in_quotes(std::exchange(options_.cache, {}).native()), error.what())});
  }
}

void SettingTuner::step() {
  if (!active_) {
    ++untuned_;
    return;
  }
  try {
    if (!pacer_) prepare();
    if (!pacer_) {
      ++waited_;
    } else if (loop_.time() < changed_) {
      pacer_->add_late_step();
    } else {
      follow_schedule();
    }
  } catch (const Error& error) {
    give_up(error);
  }
}

void SettingTuner::glance() {
  const TimedTotals latest = gpus_->combine(whole_.totals());
  if (pacer_->holds()) whole_ = {};
  if (!pacer_->glance(latest, position_)) return;
  discard();
  meter_->collect();
  kept_ = {};
  begin_schedule();
}

/// Returns whether the setting was lifted.
bool SettingTuner::end_step() {
  const bool lifted = lift_watchdog_.disarm();
  const auto longest = pacer_->longest_step();
  // At every setting alike, or a checkpoint would count against the highest alone.
  if (!paused_ && (lifted || (longest && loop_.time() - begun_ > *longest))) discard();
  // Epochs may be shorter than the usual wait.
  if (lifted)
    settled_ = host_.clock->time() + std::min(nanos(settling_time), (begun_ - resumed_) / 4);
  begun_ = loop_.time();
  if (std::exchange(paused_, false)) resumed_ = begun_;
  whole_.end(begun_);
  open_.end(begun_);
  return lifted;
}

/// A probe's setting may be far too slow for what is no step. One that is held may break the bound.
bool SettingTuner::lifts_between_steps() const {
  return active_ && pacer_ && pacer_->schedule().rung > 0 &&
         (!pacer_->holds() || std::holds_alternative<optimize::MaxSlowdown>(options_.selector));
}

void SettingTuner::follow_schedule() {
  const ProbeSchedule& schedule = pacer_->schedule();
  const std::size_t before = schedule.rung;
  const bool relieved = end_step();
  if (position_ == schedule.skipped + schedule.measured) close_window();
  if (position_ == schedule.length()) {
    decide();
  } else if (pacer_->wants_glance(position_)) {
    glance();
  }
  gpus_->set(schedule.rung > 0 ? std::optional(pacer_->ladder().settings[schedule.rung])
                               : std::nullopt);
  if (const auto longest = pacer_->longest_step(); longest && lifts_between_steps())
    lift_watchdog_.arm(host_.clock->time() + nanos(*longest));
  if (position_ == 0) whole_ = {};
  if (position_ >= schedule.skipped && position_ < schedule.skipped + schedule.measured &&
      host_.clock->time() >= settled_) {
    meter_->add_step(schedule.rung);
    open_.begin(loop_.time());
  }
  // A step that the tuner hears of afterwards has begun under the setting before.
  if (relieved || schedule.rung != before) changed_ = host_.clock->time();
  if (loop_.time() >= changed_) whole_.begin(loop_.time());
  ++position_;
}

void SettingTuner::decide() {
  constexpr int most_failures = 8;
  TimedTotals measured = std::exchange(kept_, {});
  measured.sum = meter_->collect();
  measured = gpus_->combine(measured);
  if (measured.sum.joules <= Joules{}) measured = {};
  failures_ = measured.sum.steps > 0 ? 0 : failures_ + 1;
  if (failures_ == most_failures) {
    throw Error("its steps could not be measured",
                "Check that the sensor works, that nothing else changes the GPU's settings, and "
                "that evaluations are announced before they begin");
  }
  pacer_->observe(measured);
  begin_schedule();
}

void SettingTuner::begin_schedule() {
  position_ = 0;
  const Standing standing = pacer_->standing(0);
  if (std::exchange(recalled_, standing.recalled) && !recalled_ && gpus_->leads())
    warn({"cache-unused", "The cached curve does not fit these steps, so it is searched anew."});
  if (standing.chosen && !stored_ && !recalled_) write_cache();
  stored_ = standing.chosen.has_value();
}

void SettingTuner::add_work(double amount) {
  const bool in_range = amount > 1e-30 && amount < 1e30;
  if (amount != 0 && !in_range)
    throw UsageError(text("the work is {}", amount), "Give zero, or a number from 1e-30 to 1e30");
  whole_.add_work(amount);
  open_.add_work(amount);
}

void SettingTuner::pause() {
  close_window();
  paused_ = true;
  // The next epoch may follow at once.
  if (lifts_between_steps()) lift_watchdog_.arm_soon(host_.clock->time() + 50ms);
}

void SettingTuner::close_window() {
  whole_.end(loop_.time());
  open_.end(loop_.time());
  kept_.add(std::exchange(open_, {}).totals());
  if (meter_) meter_->close(true);
}

void SettingTuner::discard() {
  whole_.forget_step();
  open_ = {};
  if (meter_) meter_->close(false);
}

void SettingTuner::finish() {
  const bool was_active = std::exchange(active_, false);
  lift_watchdog_.disarm();
  try {
    if (gpus_) gpus_->release();
  } catch (const Error& error) {
    warn({"restore-failed", error.what()});
  }
  discard();
  session_.reset();
  // The curve has become surer since it was stored. A short run could only blur a cached one.
  if (was_active && stored_ && (!recalled_ || pacer_->standing(0).checks >= 6)) write_cache();
}

void SettingTuner::warn(const Warning& warning) { host_.warn(warnings_.emplace_back(warning)); }

void SettingTuner::give_up(const Error& error) {
  warn({"not-tuned", text("The {} is {} tuned: {}", noun_of(options_.knob),
                          changed_ > 0ns || position_ > 0 ? "no longer" : "not", error.what())});
  finish();
}

TuningReport SettingTuner::report() const {
  TuningReport report{options_.knob, gpus_ ? gpus_->description() : ""};
  report.warnings = warnings_;
  if (!pacer_) return report;
  report.highest = pacer_->ladder().settings.front();
  Standing& standing = report.standing = pacer_->standing(position_);
  if (std::ranges::count(warnings_, "not-tuned", &Warning::code) == 0) return report;
  standing.steps_needed.reset();
  const Point step = standing.curve.empty() ? Point{} : standing.curve.front();
  const double steps = untuned_ + 1;
  standing.spent = standing.spent + Spending{steps,
                                             step.seconds * steps,
                                             step.joules * steps,
                                             {step.seconds.count() * steps},
                                             {step.joules.value * steps}};
  return report;
}

}  // namespace joulemark::detail::inline setting_tuning_folder
