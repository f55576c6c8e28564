#include "plotter.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "python_program.h"

namespace joulemark::cli {

bool draw(const detail::SignalGate& gate, const std::string& data,
          const std::vector<Drawing>& drawings) {
  const detail::File input(memfd_create("figures", MFD_CLOEXEC));
  const int code = input ? detail::write_fully(input.descriptor(), data) : errno;
  if (!input || code != 0) {
    throw detail::SystemError(code, "cannot pass the figures to Python",
                              "Check the limits on memory and file size");
  }
  lseek(input.descriptor(), 0, SEEK_SET);
  constexpr int exit_missing_extra = 4;
  std::vector<std::string> command =
      python_program("_plot.program", std::to_string(exit_missing_extra));
  for (const Drawing& drawing : drawings)
    command.insert(command.end(), {drawing.figure, drawing.file});
  int status = exit_missing_extra;
  try {
    detail::Child child(gate, command);
    child.launch({}, {input.descriptor(), -1, -1});
    status = child.wait();
  } catch (const detail::LaunchError& error) {
    if (error.status() != 127) throw;
  }
  if (status != 0 && status != exit_missing_extra) throw Error("nothing was drawn", "See above");
  return status == 0;
}

bool is_picture(const detail::Path& file) {
  const std::string kind = detail::lower(file.extension().native());
  return kind == ".png" || kind == ".svg" || kind == ".pdf";
}

detail::Path picture_named(const std::string& name) {
  if (name.empty() || is_picture(name)) return name;
  throw detail::UsageError("--plot is " + detail::in_quotes(name),
                           "Name a file that ends in .png, .svg or .pdf");
}

void draw_picture(const detail::SignalGate& gate, const std::string& data, const Drawing& drawing) {
  if (!draw(gate, data, {drawing})) throw Error("--plot needs the `plot` extra", how_to_get_plots);
}

}  // namespace joulemark::cli
