#include "plotter.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::cli {
namespace {

/// As in the program below.
constexpr int exit_missing_extra = 4;

/// The current folder leaves the path, so that a user's `random.py` there is not imported.
constexpr const char* python_program = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from joulemark._plot.program import main
    sys.exit(main(sys.argv[1:]))
except ModuleNotFoundError:
    sys.exit(4))";

/// The one of the environment that we are installed in, or else the one on the PATH.
std::string interpreter() {
  std::error_code ignored;
  const detail::Path sibling =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("python3");
  return sibling.is_absolute() && detail::path_exists(sibling) ? sibling.native() : "python3";
}

}  // namespace

bool draw(const detail::SignalGate& gate, const detail::Gallery& gallery, detail::EnergyUnit unit,
          const std::vector<Drawing>& drawings) {
  const std::string data = figure_data(gallery, unit);
  const detail::File input(memfd_create("figures", MFD_CLOEXEC));
  const int code = input ? detail::write_fully(input.descriptor(), data) : errno;
  if (!input || code != 0) {
    throw detail::SystemError(code, "cannot pass the figures to Python",
                              "Check the limits on memory and file size");
  }
  lseek(input.descriptor(), 0, SEEK_SET);
  std::vector<std::string> command{interpreter(), "-c", python_program};
  for (const Drawing& drawing : drawings)
    command.insert(command.end(), {drawing.figure, drawing.file});
  int status = exit_missing_extra;
  try {
    status = detail::Child(gate, command, {}, {input.descriptor(), -1, -1}).wait();
  } catch (const detail::LaunchError& error) {
    if (error.status() != 127) throw;
  }
  if (status != 0 && status != exit_missing_extra) throw Error("nothing was drawn", "See above");
  return status == 0;
}

}  // namespace joulemark::cli
