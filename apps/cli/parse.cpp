#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "settings/load_options.h"

namespace joulemark::cli {
namespace {

using detail::in_quotes;
using detail::text;
using detail::UsageError;

/// The config file comes first wherever it stands, so that options override it.
Arguments interpret(const Command& command, const detail::CommandLine& line) {
  Arguments arguments{.command = &command, .operands = line.operands};
  for (const auto& [name, value] : line.options) {
    if (name == "config") apply_config(value, arguments.settings);
  }
  // A repeated list adds to the earlier ones.
  std::map<std::string, std::string> lists;
  for (auto [name, value] : line.options) {
    if (name == "devices" || name == "require" || name == "sensors" || name == "work") {
      value = lists[name] += (lists[name].empty() ? "" : ",") + value;
    }
    if (!arguments.settings.set(name, value)) arguments.options.emplace(name, value);
  }
  return arguments;
}

/// A recording that was asked for in the wrong place would be missed only after the run.
void tell_of_late_outputs(const Arguments& arguments) {
  const auto tell_of = [&](const char* word, bool given) {
    if (given || std::ranges::count(arguments.operands, word) == 0) return;
    tell_error(
        text("{} comes after {}, and so goes to it. joulemark's own options go before the "
             "command; a -- between the two silences this.",
             word, in_quotes(arguments.operands.front())));
  };
  tell_of("-o", !arguments.settings.output.empty());
  tell_of("--json", !arguments.settings.json.empty());
}

}  // namespace

std::optional<Arguments> parse(const Command& command, std::span<char*> words) {
  const std::string program = text("joulemark {}", command.name);
  const bool wraps = command.completion == Completion::command;
  const auto line = detail::read_command_line(program, command.options, words, wraps);
  if (!line) return std::nullopt;
  const std::string see_help = text("See `{} --help`", program);
  Arguments arguments = interpret(command, *line);
  if (command.operands.empty() && !arguments.operands.empty()) {
    throw UsageError(
        text("{} does not take {}", command.name, in_quotes(arguments.operands.front())), see_help);
  }
  if (!command.operands.empty() && arguments.operands.empty() && !arguments.option("pid")) {
    throw UsageError(text("{} needs {}", command.name, command.operands), see_help);
  }
  if (wraps && !line->operands.empty() &&
      std::string_view(words[words.size() - line->operands.size() - 1]) != "--")
    tell_of_late_outputs(arguments);
  return arguments;
}

std::optional<std::string> Arguments::option(const std::string& name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  std::vector<std::string> values;
  for (auto [entry, end] = options.equal_range(name); entry != end; ++entry)
    values.push_back(entry->second);
  return values;
}

detail::ImportOptions Arguments::import_options() const {
  LoadOptions result{.interval = settings.interval, .log_unit = settings.log_unit};
  for (const auto& [name, value] : options) detail::set_load_option(result, name, value);
  return detail::import_options(result);
}

detail::Yardstick Arguments::yardstick() const {
  return {option("compare") ? std::optional(choice("compare") == "share") : std::nullopt,
          option("region").value_or(""), option("per").value_or("")};
}

std::vector<detail::Path> Arguments::inputs() const {
  std::vector<detail::Path> paths(operands.begin(), operands.end());
  paths.insert(paths.end(), {option("regions").value_or(""), option("requests").value_or(""),
                             settings.rates.carbon_intensity_file});
  return paths;
}

const Option& Arguments::row(const std::string& name) const {
  return *std::ranges::find(command->options, name, &Option::name);
}

std::optional<int> Arguments::count(const std::string& name) const {
  const auto given = option(name);
  if (!given) return std::nullopt;
  return detail::parse_count(*given, "--" + name, row(name).least, row(name).most);
}

std::string Arguments::choice(const std::string& name) const {
  const std::vector<std::string> choices = detail::split(row(name).choices, ' ');
  std::string value = detail::lower(option(name).value_or(choices.front()));
  if (std::ranges::count(choices, value) > 0) return value;
  throw UsageError(text("--{} is {}", name, in_quotes(value)),
                   "Choose from " + detail::join(choices, ", "));
}

}  // namespace joulemark::cli
