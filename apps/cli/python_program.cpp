#include "python_program.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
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

detail::Json listen_address(const std::string& given) {
  const std::size_t colon = given.rfind(':');
  std::string host = given.substr(0, colon == std::string::npos ? 0 : colon);
  const auto port = detail::number_after(given.substr(colon + 1), "");
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || *port > 65535 || (!bracketed && detail::contains(host, ":")))
    throw detail::UsageError("--listen is " + detail::in_quotes(given),
                             "Write it as 127.0.0.1:9877 or [::1]:9877");
  if (bracketed) host = host.substr(1, host.size() - 2);
  return {host.empty() ? "127.0.0.1" : host, *port};
}

void check_label_names(const Labels& labels, const std::vector<std::string>& taken) {
  const auto allowed = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_');
  };
  for (const auto& entry : labels) {
    const std::string& key = entry.first;
    const bool ours = std::ranges::count(taken, key) > 0;
    if (!ours && std::ranges::all_of(key, allowed) && !key.starts_with("__") &&
        (key.front() < '0' || key.front() > '9'))
      continue;
    throw detail::UsageError(
        detail::text("{} cannot name a label of a metric", detail::in_quotes(key)),
        detail::text("Use letters, digits and _, with a letter first; these are taken: {}",
                     detail::join(taken, ", ")));
  }
}

detail::Json measuring_options(const detail::Settings& settings) {
  const detail::Wanted& wanted = settings.wanted;
  detail::Json options{{"no-estimates", wanted.estimates ? "false" : "true"}};
  if (settings.interval)
    options["interval"] = detail::text("{}", detail::seconds(*settings.interval));
  for (const auto& [name, list] :
       {std::pair("devices", wanted.devices), std::pair("sensors", wanted.sensors),
        std::pair("require", wanted.required)}) {
    if (!list.empty()) options[name] = detail::join(list, ",");
  }
  return options;
}

void become_python_program(const std::string& module, const std::string& extra,
                           const std::string& argument) {
  const std::string remedy = detail::text(
      "In joulemark's folder, run: pip install '.[{}]', with a wheel's name in place of the dot if "
      "you have one",
      extra);
  std::vector<std::string> command =
      python_program(module, detail::text("joulemark: the `{}` extra is not installed for {}. {}",
                                          extra, detail::in_quotes(interpreter()), remedy));
  command.push_back(argument);
  const std::vector<char*> pointers = detail::pointers_to(command);
  execvp(pointers.front(), pointers.data());
  throw detail::SystemError(errno, "cannot start python3", remedy);
}

}  // namespace joulemark::cli
