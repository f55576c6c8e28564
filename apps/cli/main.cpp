#include <malloc.h>

#include <algorithm>

#include "base/errors.h"
#include "base/spelling.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "daemon/guardian.h"
#include "joulemark/version.h"

namespace joulemark::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

const Command& command_named(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  std::vector<std::string> names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  const std::string meant = detail::likely_meant(name, names);
  throw detail::UsageError(detail::text("there is no command {}", detail::in_quotes(name)),
                           (meant.empty() ? "" : detail::text("Did you mean `{}`? ", meant)) +
                               "To measure a program, use `joulemark run -- PROGRAM`; "
                               "`joulemark --help` lists the commands");
}

int dispatch(std::span<char*> words) {
  bool wraps = false;
  try {
    if (words.empty()) {
      tell(general_help());
      return exit_usage;
    }
    const std::string_view first = words.front();
    if (first == guardian_word) return detail::guard();
    if (first == "--version") {
      print(detail::text("joulemark {}\n", version()));
      return 0;
    }
    if (first == "--help" || first == "-h" || first == "help") {
      print(words.size() > 1 ? help(command_named(words[1])) : general_help());
      return 0;
    }
    const Command& command = command_named(first);
    wraps = command.completion == Completion::command;
    if (const auto arguments = parse(command, words)) return command.run(*arguments);
    print(help(command));
    return 0;
  } catch (const std::exception& error) {
    const bool starved = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    tell_error(starved ? "there is not enough memory. Allow it more, or give it less at once."
                       : error.what());
    if (wraps) return exit_before_launch;
    return dynamic_cast<const detail::UsageError*>(&error) != nullptr ? exit_usage : exit_failure;
  }
}

}  // namespace
}  // namespace joulemark::cli

int main(int count, char** words) {
  mallopt(M_ARENA_MAX, 1);  // Our threads mostly wait, and a heap for each only costs memory.
  joulemark::cli::reserve_standard_descriptors();
  return joulemark::cli::dispatch(std::span(words, count).subspan(count > 0 ? 1 : 0));
}
