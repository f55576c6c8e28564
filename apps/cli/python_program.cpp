#include "python_program.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/file.h"
#include "base/text.h"

namespace joulemark::cli {
namespace {

/// The current folder leaves the path, so that a user's `random.py` there is not imported.
constexpr const char* bootstrap = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    sys.exit(__import__("joulemark." + sys.argv[1], fromlist=["main"]).main(sys.argv[3:]))
except ModuleNotFoundError:
    sys.exit(int(sys.argv[2]) if sys.argv[2].isdigit() else sys.argv[2]))";

/// The one of the environment that we are installed in, or else the one on the PATH.
std::string interpreter() {
  std::error_code ignored;
  const detail::Path sibling =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("python3");
  return sibling.is_absolute() && detail::path_exists(sibling) ? sibling.native() : "python3";
}

}  // namespace

std::vector<std::string> python_program(const std::string& module, const std::string& if_missing) {
  return {interpreter(), "-c", bootstrap, module, if_missing};
}

void become_python_program(const std::string& module, const std::string& extra,
                           const std::string& argument) {
  const std::string remedy = detail::text("In joulemark's folder, run: pip install '.[{}]'", extra);
  std::vector<std::string> command = python_program(
      module, detail::text("joulemark: the `{}` extra is not installed. {}", extra, remedy));
  command.push_back(argument);
  std::vector<char*> pointers(command.size() + 1);
  for (std::size_t index = 0; index < command.size(); ++index)
    pointers[index] = command[index].data();
  execvp(pointers.front(), pointers.data());
  throw detail::SystemError(errno, "cannot start python3", remedy);
}

}  // namespace joulemark::cli
