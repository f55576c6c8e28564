#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "optimize.h"
#include "pipeline_tuning/pipeline_tuner.h"
#include "support.h"

namespace joulemark::python {

void bind_pipeline(nb::module_& module) {
  using detail::PipelineOptions;
  using detail::PipelineTuner;
  nb::class_<PipelineOptions>(module, "PipelineOptions")
      .def("__init__", [](PipelineOptions* options, int wait_steps, int probed_clocks, int replica,
                          const nb::bytes& guardian) {
        PipelineOptions given{wait_steps, probed_clocks, replica, {bytes_of(guardian)}};
        given.check();
        new (options) PipelineOptions(std::move(given));
      });
  nb::class_<PipelineTuner>(module, "PipelineTuner")
      .def(
          "__init__",
          [](PipelineTuner* tuning, const PipelineOptions& options, const nb::object& job,
             const std::string& devices) {
            new (tuning) PipelineTuner(options, gather_through(job), warn_through(job),
                                       [&] { return gpus_named(devices); });
          },
          nb::keep_alive<1, 3>())
      .def("in_step", &PipelineTuner::in_step)
      .def("begin_step", [](PipelineTuner& tuning) { unlocked([&] { tuning.begin_step(); }); })
      .def("begin",
           [](PipelineTuner& tuning, bool backward, int stage) {
             tuning.begin(backward ? detail::Instruction::backward : detail::Instruction::forward,
                          stage);
           })
      .def("end", &PipelineTuner::end)
      .def("end_step", [](PipelineTuner& tuning) { unlocked([&] { tuning.end_step(); }); })
      .def("pause", &PipelineTuner::pause)
      .def("set_straggler", &PipelineTuner::set_straggler, nb::arg(), nb::arg().none())
      .def("refuse", [](PipelineTuner& tuning, const std::string& cause,
                        const std::string& remedy) { tuning.refuse(Error(cause, remedy)); })
      .def("finish", &PipelineTuner::finish)
      .def("report", [](const PipelineTuner& tuning) {
        const detail::PipelineReport report = tuning.report();
        return nb::make_tuple(detail::dump(pipeline_json(report)),
                              lenient(pipeline_text(report, {})));
      });
}

}  // namespace joulemark::python
