#include "optimize.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/json.h"
#include "daemon/guardian.h"
#include "devices/selection.h"
#include "meter/meter_impl.h"
#include "meter/replay.h"
#include "optimize/exact_search.h"
#include "optimize/stop_rule.h"
#include "setting_tuning/curve_cache.h"
#include "setting_tuning/setting_tuner.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::ExactSearch;
using detail::Knob;
using detail::SettingTuner;
using MeasuredRow = std::tuple<double, double, double>;
/// Eta; or with a factor, the least energy within it; or with a function, what that says.
using SelectorParts = std::tuple<double, std::optional<double>,
                                 std::optional<std::function<double(std::vector<MeasuredRow>)>>>;

std::vector<MeasuredRow> rows_of(const std::vector<optimize::Measurement>& measurements) {
  std::vector<MeasuredRow> rows;
  for (const auto& [limit, joules, length] : measurements)
    rows.emplace_back(limit.value, joules.value, length.count());
  return rows;
}

optimize::Selector selector_from(const SelectorParts& parts) {
  const auto& [eta, factor, custom] = parts;
  if (factor) return optimize::MaxSlowdown{*factor};
  if (!custom) return optimize::Cost{eta};
  return [choose = *custom](const std::vector<optimize::Measurement>& measurements) {
    return Watts{choose(rows_of(measurements))};
  };
}

Knob knob_of(bool clocks) { return clocks ? Knob::clock : Knob::limit; }

void bind_search(nb::module_& module) {
  module.def("check_selector",
             [](const SelectorParts& parts) { detail::Objective::of(selector_from(parts), {1}); });
  module.def("cost", [](double eta, double max_watts, double joules, double seconds) {
    return detail::Objective{eta, {max_watts}}.cost({joules}, Seconds(seconds));
  });
  nb::class_<ExactSearch>(module, "ExactSearch")
      .def(
          "__init__",
          [](ExactSearch* search, bool clocks, const std::vector<double>& settings,
             const SelectorParts& selector, std::optional<double> max_watts, bool exhaustive) {
            new (search) ExactSearch({knob_of(clocks), settings}, selector_from(selector),
                                     max_watts ? std::optional(Watts{*max_watts}) : std::nullopt,
                                     exhaustive);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("ask", &ExactSearch::ask)
      .def("tell", [](ExactSearch& search, double setting, double joules,
                      double length) { search.tell({setting, {joules}, Seconds(length)}); })
      .def("best", &ExactSearch::best)
      .def("measurements", [](const ExactSearch& search) {
        std::vector<MeasuredRow> rows;
        for (const detail::Point& point : search.points())
          rows.emplace_back(point.setting, point.joules.value, point.seconds.count());
        return rows;
      });
}

std::vector<detail::Device> gpus_named(const std::string& list) {
  return detail::select_here({.devices = detail::parse_selectors(list, "devices"),
                              .estimates = false,
                              .scope = detail::JobScope::none})
      .devices;
}

detail::StepMeter::Source windows_of(nb::handle meter) {
  if (meter.is_none()) return {};
  return nb::isinstance<detail::Replay>(meter)
             ? detail::StepMeter::windows_of(nb::cast<detail::Replay&>(meter))
             : detail::StepMeter::windows_of(nb::cast<detail::MeterImpl&>(meter));
}

void bind_tuning(nb::module_& module) {
  using detail::TuningOptions;
  nb::class_<TuningOptions>(module, "TuningOptions")
      .def("__init__", [](TuningOptions* options, bool clocks, const SelectorParts& selector,
                          bool exhaustive, std::tuple<int, int, int, int> counts,
                          const nb::bytes& cache, const nb::bytes& workload, bool hashed) {
        const auto [wait, warmup, measured, step] = counts;
        TuningOptions given{.knob = knob_of(clocks),
                            .selector = selector_from(selector),
                            .exhaustive = exhaustive,
                            .pacing = {wait, warmup, measured},
                            .cache = bytes_of(cache),
                            .workload = bytes_of(workload)};
        (clocks ? given.clock_step : given.limit_step) = step;
        if (hashed) given.workload = detail::hashed_workload(given.workload);
        given.check();
        new (options) TuningOptions(std::move(given));
      });
  nb::class_<SettingTuner>(module, "SettingTuner")
      .def(
          "__init__",
          [](SettingTuner* tuner, const TuningOptions& options, nb::handle ranks,
             const std::string& devices, nb::handle meter, std::function<void()> synchronize) {
            new (tuner) SettingTuner(options, host_from(ranks, devices),
                                     {windows_of(meter), std::move(synchronize)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::keep_alive<1, 3>(),
          nb::keep_alive<1, 5>())
      .def("step", [](SettingTuner& tuner) { unlocked([&] { tuner.step(); }); })
      .def("add_work", &SettingTuner::add_work)
      .def("pause", &SettingTuner::pause)
      .def("discard", &SettingTuner::discard)
      .def("finish", &SettingTuner::finish)
      .def("report", [](const SettingTuner& tuner) {
        const detail::TuningReport report = tuner.report();
        return nb::make_tuple(detail::dump(tuning_json(report)), lenient(tuning_text(report, {})));
      });
  module.def("check_devices",
             [](const std::string& list) { detail::parse_selectors(list, "devices"); });
  module.def("power_limits", [](const std::string& list) {
    std::vector<std::pair<std::string, double>> limits;
    for (const detail::Device& gpu : gpus_named(list)) {
      if (gpu.control) limits.emplace_back(gpu.control->key(), gpu.control->limits().current.value);
    }
    return limits;
  });
}

void bind_stop_rule(nb::module_& module) {
  using detail::StopRule;
  using Number = std::optional<double>;
  nb::class_<StopRule>(module, "StopRule")
      .def("__init__",
           [](StopRule* rule, std::tuple<Number, bool, Number, Number, Number, Number> limits,
              double eta, double max_watts) {
             const auto& [target, higher, epochs, cost, joules, length] = limits;
             new (rule) StopRule({target, higher, epochs, cost, joules, length},
                                 detail::Objective::of(optimize::Cost{eta}, {max_watts}));
           })
      .def("reaches_target", &StopRule::reaches_target)
      .def(
          "check",
          [](StopRule& rule, int epochs, double joules, double length, Number metric) {
            return rule.check(epochs, {joules}, Seconds(length), metric);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace

detail::TuningHost host_from(nb::handle ranks, const std::string& devices) {
  using enum detail::TuningHost::Choice;
  const std::string guardian = bytes_of(nb::cast<nb::bytes>(ranks.attr("guardian")));
  return {.find = [devices] { return gpus_named(devices.empty() ? "gpu" : devices); },
          .start_guardian = [guardian] { return detail::start_guardian({guardian}); },
          .warn =
              [ranks](const Warning& warning) {
                const nb::gil_scoped_acquire lock;
                ranks.attr("warn")(warning.code, lenient(warning.message));
              },
          .gather =
              [ranks](const std::string& sent) {
                const nb::gil_scoped_acquire lock;
                std::vector<std::string> all;
                for (const nb::handle message :
                     ranks.attr("gather")(nb::bytes(sent.data(), sent.size())))
                  all.push_back(bytes_of(nb::cast<nb::bytes>(message)));
                return all;
              },
          .choice = devices.empty()                       ? visible
                    : nb::cast<bool>(ranks.attr("named")) ? named
                                                          : used};
}

void bind_optimize(nb::module_& module) {
  bind_search(module);
  bind_tuning(module);
  bind_stop_rule(module);
  bind_batch_sizes(module);
  bind_pipeline(module);
}

}  // namespace joulemark::python
