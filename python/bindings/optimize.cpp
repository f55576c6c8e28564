#include "optimize.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "devices/selection.h"
#include "limit_tuning/limit_tuner.h"
#include "optimize/stop_rule.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::LimitTuner;
using optimize::PowerLimitSearch;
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

std::optional<double> watts_of(std::optional<Watts> watts) {
  return watts ? std::optional(watts->value) : std::nullopt;
}

void bind_search(nb::module_& module) {
  module.def("check_selector",
             [](const SelectorParts& parts) { detail::Objective::of(selector_from(parts), {1}); });
  module.def("cost", [](double eta, double max_watts, double joules, double seconds) {
    return detail::Objective{eta, {max_watts}}.cost({joules}, Seconds(seconds));
  });
  nb::class_<PowerLimitSearch>(module, "PowerLimitSearch")
      .def(
          "__init__",
          [](PowerLimitSearch* search, const std::vector<double>& numbers,
             const SelectorParts& selector, std::optional<double> max_watts, bool exhaustive) {
            std::vector<Watts> limits;
            for (const double watts : numbers) limits.push_back({watts});
            new (search) PowerLimitSearch(
                limits, {selector_from(selector),
                         max_watts ? std::optional(Watts{*max_watts}) : std::nullopt, exhaustive});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("ask", [](const PowerLimitSearch& search) { return watts_of(search.ask()); })
      .def("tell", [](PowerLimitSearch& search, double limit, double joules,
                      double length) { search.tell({{limit}, {joules}, Seconds(length)}); })
      .def("best", [](const PowerLimitSearch& search) { return watts_of(search.best()); })
      .def("measurements",
           [](const PowerLimitSearch& search) { return rows_of(search.measurements()); });
}

/// `loop` has methods named as the members of TuningLoop.
detail::TuningLoop loop_from(const nb::object& loop) {
  return {.open = [loop](const std::vector<std::string>& ids) { loop.attr("open")(ids); },
          .close = [loop](bool keep) { loop.attr("close")(keep); },
          .collect = [loop]() -> std::optional<std::pair<Joules, Seconds>> {
            const auto spent =
                nb::cast<std::optional<std::pair<double, double>>>(loop.attr("collect")());
            if (!spent) return std::nullopt;
            return std::pair(Joules{spent->first}, Seconds(spent->second));
          },
          .gather = gather_through(loop),
          .warn = warn_through(loop)};
}

void bind_tuning(nb::module_& module) {
  using detail::TuningOptions;
  nb::class_<TuningOptions>(module, "TuningOptions")
      .def("__init__", [](TuningOptions* options, const SelectorParts& selector, bool exhaustive,
                          std::tuple<int, int, int, int> counts, const nb::bytes& cache,
                          const nb::bytes& workload, const nb::bytes& guardian) {
        const auto [wait, warmup, measured, step] = counts;
        TuningOptions given{
            selector_from(selector), exhaustive,         {wait, warmup, measured}, step,
            bytes_of(cache),         bytes_of(workload), {bytes_of(guardian)}};
        given.check();
        new (options) TuningOptions(std::move(given));
      });
  nb::class_<LimitTuner>(module, "LimitTuner")
      .def("__init__",
           [](LimitTuner* tuning, const TuningOptions& options, const nb::object& loop,
              const std::string& devices) {
             new (tuning) LimitTuner(options, loop_from(loop), [&] { return gpus_named(devices); });
           })
      .def("own_ids", &LimitTuner::own_ids)
      .def("active", &LimitTuner::active)
      .def("step", &LimitTuner::step)
      .def("pause", &LimitTuner::pause)
      .def("discard", &LimitTuner::discard)
      .def("finish", &LimitTuner::finish)
      .def("report", [](const LimitTuner& tuning) {
        const detail::TuningReport report = tuning.report();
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

std::vector<detail::Device> gpus_named(const std::string& list) {
  return detail::select_here({.devices = detail::parse_selectors(list, "devices"),
                              .estimates = false,
                              .scope = detail::JobScope::none})
      .devices;
}

detail::Gather gather_through(const nb::object& job) {
  return [job = nb::handle(job)](const std::string& sent) {
    const nb::gil_scoped_acquire lock;
    std::vector<std::string> all;
    for (const nb::handle message : job.attr("gather")(nb::bytes(sent.data(), sent.size())))
      all.push_back(bytes_of(nb::cast<nb::bytes>(message)));
    return all;
  };
}

std::function<void(const Warning&)> warn_through(const nb::object& job) {
  return [job = nb::handle(job)](const Warning& warning) {
    const nb::gil_scoped_acquire lock;
    job.attr("warn")(warning.code, lenient(warning.message));
  };
}

void bind_optimize(nb::module_& module) {
  bind_search(module);
  bind_tuning(module);
  bind_stop_rule(module);
  bind_batch_sizes(module);
  bind_pipeline(module);
}

}  // namespace joulemark::python
