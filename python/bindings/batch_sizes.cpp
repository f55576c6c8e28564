#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "optimize.h"
#include "optimize/size_choice.h"
#include "support.h"

namespace joulemark::python {
namespace {

using optimize::BatchSizeOptions;
using optimize::BatchSizeSearch;
/// Size, bound, joules, seconds, epochs, and whether it reached the target or ran out of memory.
using StoredResult = std::tuple<int, double, double, double, int, bool, bool>;

detail::TrialResults results_from(const BatchSizeOptions& options,
                                  const std::vector<StoredResult>& rows) {
  detail::TrialResults results;
  for (const auto& [size, bound, joules, length, epochs, reached, out_of_memory] : rows) {
    if (std::ranges::binary_search(options.sizes, size))
      results.push_back(
          {{0, size, bound}, {{joules}, Seconds(length), epochs, reached, out_of_memory}});
  }
  return results;
}

std::tuple<std::int64_t, int, double> parts_of(const optimize::Trial& trial) {
  return {trial.id, trial.batch_size, trial.max_cost};
}

}  // namespace

void bind_batch_sizes(nb::module_& module) {
  nb::class_<BatchSizeOptions>(module, "BatchSizeOptions")
      .def("__init__",
           [](BatchSizeOptions* options, std::vector<int> sizes, int first, double max_watts,
              double eta, int expected_runs, int window, std::int64_t seed) {
             new (options) BatchSizeOptions(detail::checked({std::move(sizes),
                                                             first,
                                                             {max_watts},
                                                             eta,
                                                             expected_runs,
                                                             window,
                                                             static_cast<std::uint64_t>(seed)}));
           })
      .def("next_trial",
           [](const BatchSizeOptions& options, const std::vector<StoredResult>& rows,
              std::vector<int> running, std::int64_t reached, std::int64_t id) {
             std::erase_if(running, [&](int size) {
               return !std::ranges::binary_search(options.sizes, size);
             });
             return parts_of(detail::next_trial(
                 options, {results_from(options, rows), std::move(running), reached}, id));
           })
      .def("best", [](const BatchSizeOptions& options, const std::vector<StoredResult>& rows) {
        return detail::best_size(options, results_from(options, rows));
      });
  nb::class_<BatchSizeSearch>(module, "BatchSizeSearch")
      .def(nb::init<BatchSizeOptions>())
      .def("ask", [](BatchSizeSearch& search) { return parts_of(search.ask()); })
      .def("tell",
           [](BatchSizeSearch& search, std::int64_t id, double joules, double length, int epochs,
              bool reached, bool out_of_memory) {
             search.tell({id}, {{joules}, Seconds(length), epochs, reached, out_of_memory});
           })
      .def("cancel", [](BatchSizeSearch& search, std::int64_t id) { search.cancel({id}); })
      .def("best", &BatchSizeSearch::best);
}

}  // namespace joulemark::python
