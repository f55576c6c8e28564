#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "optimize.h"
#include "pipeline_tuning/pipeline_tuning.h"
#include "support.h"

namespace joulemark::python {

void bind_pipeline(nb::module_& module) {
  using detail::PipelineOptions;
  using detail::PipelineTuning;
  nb::class_<PipelineOptions>(module, "PipelineOptions")
      .def("__init__", [](PipelineOptions* options, int wait_steps, int probed_clocks, int replica,
                          const nb::bytes& guardian) {
        PipelineOptions given{wait_steps, probed_clocks, replica, {bytes_of(guardian)}};
        given.check();
        new (options) PipelineOptions(std::move(given));
      });
  nb::class_<PipelineTuning>(module, "PipelineTuning")
      .def(
          "__init__",
          [](PipelineTuning* tuning, const PipelineOptions& options, const nb::object& job,
             const std::string& devices) {
            new (tuning) PipelineTuning(options, gather_through(job), warn_through(job),
                                        [&] { return gpus_named(devices); });
          },
          nb::keep_alive<1, 3>())
      .def("in_step", &PipelineTuning::in_step)
      .def("begin_step", [](PipelineTuning& tuning) { unlocked([&] { tuning.begin_step(); }); })
      .def("begin",
           [](PipelineTuning& tuning, bool backward, int stage) {
             tuning.begin(backward ? detail::Instruction::backward : detail::Instruction::forward,
                          stage);
           })
      .def("end", &PipelineTuning::end)
      .def("end_step", [](PipelineTuning& tuning) { unlocked([&] { tuning.end_step(); }); })
      .def("pause", &PipelineTuning::pause)
      .def("set_straggler", &PipelineTuning::set_straggler, nb::arg(), nb::arg().none())
      .def("refuse", [](PipelineTuning& tuning, const std::string& cause,
                        const std::string& remedy) { tuning.refuse(Error(cause, remedy)); })
      .def("finish", &PipelineTuning::finish)
      .def("report", [](const PipelineTuning& tuning) {
        const detail::PipelineReport report = tuning.report();
        return nb::make_tuple(detail::dump(pipeline_json(report)),
                              lenient(pipeline_text(report, {})));
      });
}

}  // namespace joulemark::python
