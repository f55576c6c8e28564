#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "mark/client.h"

namespace joulemark::cli {

int mark_command(const Arguments& arguments) {
  namespace mark = detail::mark;
  const std::vector<std::string>& words = arguments.operands;
  if (words.size() != 2 || (words[0] != "begin" && words[0] != "end") || words[1].empty()) {
    throw detail::UsageError(
        "mark needs begin or end, and then one name",
        "Write `joulemark mark begin NAME`, with quotes around a name that has spaces");
  }
  std::vector<std::pair<std::string, double>> work;
  for (const std::string& entry : detail::split(arguments.option("work").value_or(""), ',')) {
    const auto parts = detail::split(entry, '=');
    const auto amount = parts.size() == 2 ? detail::parse_number(parts[1]) : std::nullopt;
    if (!amount || *amount < 0 || parts[0].empty()) {
      throw detail::UsageError("--work has " + detail::in_quotes(entry),
                               "Write a unit and an amount, as in --work tokens=512");
    }
    work.emplace_back(parts[0], *amount);
  }
  if (mark::ticket() == 0) return 0;

  mark::act_for(getppid());  // So that one script's regions nest.
  const auto name = mark::Name::of(words[1]);
  if (words[0] == "begin") stamp(mark::Kind::begin, name);
  for (const auto& [unit, amount] : work) add_work(mark::Name::of(unit), amount, name.key);
  if (words[0] == "end") stamp(mark::Kind::end, name);
  return 0;
}

}  // namespace joulemark::cli
