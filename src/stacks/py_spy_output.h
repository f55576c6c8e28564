#pragma once

#include "format/stack_file.h"

// Reads what one run of py-spy has written. Both functions throw Error if that is damaged.
namespace joulemark::detail::inline stacks_folder {

struct PySpyRun {
  Path output;
  int process = 0;
  int rate = 0;  ///< Samples a second.
  Extent time;   ///< Its own times count from the beginning.
};

/// From a Chrome trace of all threads.
void write_stays(const PySpyRun& run, StackWriter& writer);
/// From a speedscope file of the running ones.
void write_running_times(const PySpyRun& run, StackWriter& writer);

}  // namespace joulemark::detail::inline stacks_folder
