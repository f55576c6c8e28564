#include "base/text.h"
#include "commands.h"

namespace joulemark::cli {

using detail::text;

std::string general_help() {
  std::string out =
      "joulemark measures the energy of programs: GPU, CPU and RAM.\n\n"
      "Usage: joulemark COMMAND [options]\n\nCommands:\n";
  for (const Command& command : commands())
    out += text("  {:<12}{}\n", command.name, command.summary);
  return out + R"(
Examples:
  joulemark run -- python train.py
  joulemark doctor

`joulemark COMMAND --help` has a command's options, and `joulemark --version` the version.
)";
}

std::string help(const Command& command) {
  std::string usage = text("joulemark {}", command.name);
  if (!command.options.empty()) usage += " [options]";
  if (!command.operands.empty()) usage += text(" {}", command.operands);
  return text("joulemark {}: {}\n\nUsage: {}\n\n{}\n{}", command.name, command.summary, usage,
              detail::options_help(command.options), command.details);
}

}  // namespace joulemark::cli
