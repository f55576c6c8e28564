#include <unistd.h>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "console.h"
#include "daemon/guardian.h"
#include "plotter.h"
#include "record/launch.h"
#include "run.h"
#include "setting_tuning/curve_cache.h"
#include "setting_tuning/marked_tuner.h"

namespace joulemark::cli {
namespace {

using detail::UsageError;
using Choice = detail::TuningHost::Choice;

optimize::Selector selector_in(const Arguments& arguments) {
  const auto slowdown = arguments.option("max-slowdown");
  const auto eta = arguments.option("eta");
  if (slowdown && eta)
    throw UsageError("--max-slowdown and --eta are two ways to choose", "Give one");
  if (slowdown)
    return optimize::MaxSlowdown{1 + detail::parse_percentage(*slowdown, "--max-slowdown")};
  if (const auto number = detail::parse_number(eta.value_or("0.5"))) return optimize::Cost{*number};
  throw UsageError("--eta is " + detail::in_quotes(eta.value_or("")), "Give a number from 0 to 1");
}

detail::TuningOptions tuning_options(const Arguments& arguments) {
  detail::TuningOptions options{
      .knob = arguments.option("clocks") ? detail::Knob::clock : detail::Knob::limit,
      .selector = selector_in(arguments),
      .exhaustive = arguments.option("exhaustive").has_value(),
      .cache = arguments.option("cache").value_or(""),
      .workload = arguments.option("workload")
                      .value_or(detail::hashed_workload(detail::join(arguments.operands, " ")))};
  for (const auto& [name, count, least, most] : options.counts()) {
    std::string option = name;
    std::ranges::replace(option, '_', '-');
    if (const auto given = arguments.option(option))
      *count = detail::parse_count(*given, "--" + option, least, most);
  }
  if (const bool clocks = options.knob == detail::Knob::clock;
      arguments.option(clocks ? "limit-step" : "clock-step"))
    throw UsageError(
        clocks ? "--limit-step is not for clocks" : "--clock-step is only for --clocks",
        "Leave it out");
  options.check();
  return options;
}

class TuningCompanion final : public Companion {
 public:
  explicit TuningCompanion(const Arguments& arguments)
      : arguments_(arguments),
        options_(tuning_options(arguments)),
        picture_(picture_named(arguments.option("plot").value_or(""))) {
    if (detail::Launch::current().ranks > 1)
      throw UsageError(
          "this is one rank of several, and each would slow the others while it probes",
          "On one node, put `joulemark tune` in front of the launcher; on several, use "
          "PowerLimitOptimizer or ClockOptimizer");
  }

  [[nodiscard]] bool needs_windows() const override { return true; }

  void prepare(const detail::Selection& selection) override {
    check_target(picture_);
    const detail::TuningHost host{
        .find = [devices = selection.devices] { return devices; },
        .start_guardian = [] { return detail::start_guardian({"/proc/self/exe", guardian_word}); },
        .warn = [](const Warning& warning) { tell_error(warning.message); },
        .choice = arguments_.settings.wanted.devices.empty() ? Choice::visible : Choice::named};
    tuner_ = std::make_unique<detail::MarkedTuner>(options_, host,
                                                   arguments_.option("step").value_or("step"));
  }

  void begin(detail::Session& session) override { tuner_->start(session); }
  void end() override { tuner_->finish(); }

  void report(detail::Json& result) override {
    const detail::TuningReport report = tuner_->report();
    const std::string words = tuning_text(report, style_for(STDERR_FILENO, arguments_.settings));
    if (!words.empty()) tell("\n" + words);
    if (const auto warning = tuner_->lack_of_steps()) tell_error(warning->message);
    result[report.knob == detail::Knob::limit ? "power_limit" : "clock"] = tuning_json(report);
  }

  void draw(const detail::SignalGate& gate) override {
    if (!picture_.empty())
      draw_picture(gate, detail::dump(tuning_json(tuner_->report())), {"settings", picture_});
  }

 private:
  const Arguments& arguments_;
  detail::TuningOptions options_;
  detail::Path picture_;
  std::unique_ptr<detail::MarkedTuner> tuner_;
};

}  // namespace

int tune_command(const Arguments& arguments) {
  TuningCompanion companion(arguments);
  return measure_command(arguments, detail::SignalGate(), companion);
}

}  // namespace joulemark::cli
