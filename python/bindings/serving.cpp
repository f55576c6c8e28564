#include "serving.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "base/json.h"
#include "meter/live_request.h"
#include "optimize.h"
#include "proxy/proxy_meter.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::LiveRequest;
using detail::ProxyMeter;
using TokenCount = std::optional<std::int64_t>;
/// Input, output and cached.
using TokenCounts = std::tuple<TokenCount, TokenCount, std::int64_t>;

RequestTokens tokens_from(const TokenCounts& counts) {
  return std::make_from_tuple<RequestTokens>(counts);
}

void bind_request(nb::module_& module) {
  module.attr("most_tokens") = detail::most_tokens;
  nb::enum_<RequestState>(module, "RequestState")
      .value("done", RequestState::done)
      .value("failed", RequestState::failed)
      .value("cancelled", RequestState::cancelled);
  nb::class_<LiveRequest>(module, "Request")
      .def("__init__",
           [](LiveRequest* request, const nb::bytes& id, const nb::bytes& model,
              const TokenCounts& counts) {
             new (request) LiveRequest(bytes_of(id), bytes_of(model), tokens_from(counts));
           })
      .def("first_token", &LiveRequest::first_token)
      .def("end",
           [](LiveRequest& request, RequestState state, const nb::bytes& id, const nb::bytes& model,
              const TokenCounts& counts) {
             request.end(state, bytes_of(id), bytes_of(model), tokens_from(counts));
           })
      .def("key", &LiveRequest::key);
}

void bind_proxy(nb::module_& module) {
  using detail::LatencyTuner;
  using Target = std::optional<double>;
  nb::class_<LatencyTuner>(module, "LatencyTuner")
      .def("begin", &LatencyTuner::begin)
      .def("token", &LatencyTuner::token)
      .def("end", &LatencyTuner::end, nb::arg(), nb::arg().none());
  nb::class_<ProxyMeter>(module, "ProxyMeter")
      .def(
          "__init__",
          [](ProxyMeter* meter, const std::map<std::string, std::string>& options,
             const Labels& labels, int port, std::tuple<Target, Target> targets, nb::handle ranks) {
            detail::Settings settings{.labels = labels};
            for (const auto& [name, value] : options) settings.set(name, value);
            const auto time = [](Target target) {
              return target ? std::optional(Seconds(*target)) : std::nullopt;
            };
            const detail::TuningHost host = host_from(ranks, "");
            new (meter) ProxyMeter(std::move(settings), port,
                                   {time(std::get<0>(targets)), time(std::get<1>(targets))},
                                   {.start_guardian = host.start_guardian, .warn = host.warn});
          },
          nb::keep_alive<1, 6>())
      .def("tuner", &ProxyMeter::tuner, nb::rv_policy::reference_internal)
      .def("counters",
           [](ProxyMeter& meter) {
             return unlocked([&] { return detail::dump(meter.counters()); });
           })
      .def("finish", [](ProxyMeter& meter) {
        const auto [summary, json] = unlocked([&] { return meter.finish(); });
        return nb::make_tuple(lenient(summary), lenient(json));
      });
}

}  // namespace

void bind_serving(nb::module_& module) {
  bind_request(module);
  bind_proxy(module);
}

}  // namespace joulemark::python
