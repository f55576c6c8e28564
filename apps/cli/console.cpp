#include "console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "format/folder.h"
#include "load/load.h"

namespace joulemark::cli {

void print(std::string_view content) {
  if (const int code = detail::write_fully(STDOUT_FILENO, content); code != 0) {
    throw detail::SystemError(code, "cannot write to standard output", "Check where it leads");
  }
}

void tell(std::string_view content) { detail::write_fully(STDERR_FILENO, content); }

void tell_error(std::string_view message) {
  tell("joulemark: " + detail::printable(message) + "\n");
}

void tell_warnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) tell_error("warning: " + warning.message);
}

bool is_terminal(int descriptor) {
  return isatty(descriptor) == 1 && detail::environment("TERM") != "dumb";
}

detail::Style style_for(int descriptor, const detail::Settings& settings) {
  return {settings.unit,
          is_terminal(descriptor) && detail::environment("NO_COLOR").value_or("").empty()};
}

void show_summary(const detail::Settings& settings, std::string_view content) {
  settings.json == "-" ? tell(content) : print(content);
}

detail::Style summary_style(const detail::Settings& settings) {
  return style_for(settings.json == "-" ? STDERR_FILENO : STDOUT_FILENO, settings);
}

void check_target(const detail::Path& file, const std::vector<detail::Path>& inputs) {
  if (file.empty() || file == "-") return;
  std::error_code ignored;
  const auto is_target = [&](const detail::Path& input) {
    return std::filesystem::equivalent(input, file, ignored) ||
           std::filesystem::equivalent(input / detail::bench_summary_name, file, ignored);
  };
  if (std::ranges::any_of(inputs, is_target) || detail::is_part_of_recording(file)) {
    throw Error("the output would replace the data in " + detail::in_quotes(file.native()),
                "Name another file");
  }
  detail::check_replaceable(file);
}

void write_json(const detail::Settings& settings, std::string_view content) {
  if (settings.json == "-") {
    print(content);
  } else if (!settings.json.empty()) {
    detail::replace_file(settings.json, content);
  }
}

void reserve_standard_descriptors() {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

}  // namespace joulemark::cli
