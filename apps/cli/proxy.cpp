#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "python_program.h"

namespace joulemark::cli {

int proxy_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const auto upstream = arguments.option("upstream");
  if (!upstream)
    throw detail::UsageError("proxy needs --upstream",
                             "Give the server's address, as in --upstream http://127.0.0.1:8000");
  const auto time = [&](const std::string& name) -> detail::Json {
    const auto given = arguments.option(name);
    if (!given) return nullptr;
    const double length = detail::seconds(detail::parse_duration(*given, "--" + name));
    // As a bare number is in seconds, 50 is most likely a mistake for 50ms.
    if (length > 0 && (name != "max-token-latency" || length < 10)) return length;
    throw detail::UsageError(detail::text("--{} is {} s", name, length),
                             "Give it with a unit, as in 50ms");
  };
  check_label_names(settings.labels, {"model", "kind", "state"});
  check_target(settings.json);
  detail::Json options = measuring_options(settings);
  options["unit"] = settings.unit.symbol;
  for (const auto& [name, path] :
       {std::pair("output", settings.output), std::pair("json", settings.json)}) {
    if (!path.empty()) options[name] = path.native();
  }
  become_python_program(
      "_proxy.program", "proxy",
      detail::dump({{"options", options},
                    {"labels", settings.labels},
                    {"upstream", *upstream},
                    {"address", listen_address(arguments.option("listen").value_or("9879"))},
                    {"timeout", time("timeout")},
                    {"targets", {time("max-first-token"), time("max-token-latency")}}}));
}

}  // namespace joulemark::cli
