#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "base/json.h"
#include "optimize.h"
#include "pipeline_tuning/pipeline_tuner.h"
#include "support.h"

namespace joulemark::python {

void bind_pipeline(nb::module_& module) {
  using detail::PipelineOptions;
  using detail::PipelineTuner;
  nb::class_<PipelineOptions>(module, "PipelineOptions")
      .def("__init__",
           [](PipelineOptions* options, int wait_steps, int probed_clocks, int replica) {
             const PipelineOptions given{wait_steps, probed_clocks, replica};
             given.check();
             new (options) PipelineOptions(given);
           });
  nb::class_<PipelineTuner>(module, "PipelineTuner")
      .def(
          "__init__",
          [](PipelineTuner* tuner, const PipelineOptions& options, nb::handle ranks,
             const std::string& devices) {
            new (tuner) PipelineTuner(options, host_from(ranks, devices));
          },
          nb::keep_alive<1, 3>())
      .def("in_step", &PipelineTuner::in_step)
      .def("begin_step", [](PipelineTuner& tuner) { unlocked([&] { tuner.begin_step(); }); })
      .def("begin",
           [](PipelineTuner& tuner, bool backward, int stage) {
             tuner.begin(backward ? detail::Instruction::backward : detail::Instruction::forward,
                         stage);
           })
      .def("end", &PipelineTuner::end)
      .def("end_step", [](PipelineTuner& tuner) { unlocked([&] { tuner.end_step(); }); })
      .def("pause", &PipelineTuner::pause)
      .def("set_straggler", &PipelineTuner::set_straggler, nb::arg(), nb::arg().none())
      .def("refuse", [](PipelineTuner& tuner, const std::string& cause,
                        const std::string& remedy) { tuner.refuse(Error(cause, remedy)); })
      .def("finish", &PipelineTuner::finish)
      .def("report", [](const PipelineTuner& tuner) {
        const detail::PipelineReport report = tuner.report();
        return nb::make_tuple(detail::dump(pipeline_json(report)),
                              lenient(pipeline_text(report, {})));
      });
}

}  // namespace joulemark::python
