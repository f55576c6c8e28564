#pragma once

#include <optional>

#include "base/file.h"
#include "model/marks.h"

namespace joulemark::detail::inline import_folder {

/// What a Chrome trace says, and if it is from PyTorch's profiler, about kernels and modules.
struct TraceEvents {
  /// Something that happened on one of the host's threads, or on a stream.
  struct Event {
    Nanos start{};
    Nanos end{};
    std::uint32_t thread = 0;
    std::uint32_t name = 0;    ///< Index into `names`.
    std::int64_t id = -1;      ///< A correlation, or a flow's id.
    std::int64_t device = -1;  ///< A kernel's, as CUDA numbered it.
  };
  std::vector<std::string> names;
  std::vector<Event> kernels;
  std::vector<Event> launches;
  std::vector<Event> modules;
  std::vector<Event> backward_nodes;
  /// The two ends of each flow, from an operation to its node of the backward pass.
  std::vector<Event> flow_starts;
  std::vector<Event> flow_ends;
  std::vector<Event> python_calls;
  std::vector<Event> others;  ///< Complete only if there are no kernels and no modules.
  std::optional<std::uint32_t> main_thread;
};

/// Streams the file, which may be compressed, and keeps only those events. Throws Error.
TraceEvents read_trace_events(const Path& path);

}  // namespace joulemark::detail::inline import_folder
