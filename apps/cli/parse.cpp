#include <getopt.h>

#include <algorithm>

#include "base/errors.h"
#include "base/long_options.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "settings/load_options.h"

namespace joulemark::cli {
namespace {

using detail::in_quotes;
using detail::text;
using detail::UsageError;

/// getopt_long's code for the first option of the table, clear of every letter.
constexpr int first_code = 256;

using Given = std::vector<std::pair<std::string, std::string>>;

/// The config file comes first wherever it stands, so that options override it.
Arguments interpret(const Given& given) {
  Arguments arguments;
  for (const auto& [name, value] : given) {
    if (name == "config") apply_config(value, arguments.settings);
  }
  // A repeated list adds to the earlier ones.
  std::map<std::string, std::string> lists;
  for (auto [name, value] : given) {
    if (name == "devices" || name == "require" || name == "sensors" || name == "work") {
      value = lists[name] += (lists[name].empty() ? "" : ",") + value;
    }
    if (!arguments.settings.set(name, value)) arguments.options.emplace(name, value);
  }
  return arguments;
}

std::pair<std::string, std::vector<option>> getopt_tables(const Command& command) {
  std::string letters = command.completion == Completion::command ? "+:h" : ":h";
  std::vector<option> table{{"help", no_argument, nullptr, 'h'}};
  for (const Option& entry : command.options) {
    const int code = entry.letter != 0 ? entry.letter : first_code + static_cast<int>(table.size());
    table.push_back(
        {entry.name, entry.value.empty() ? no_argument : required_argument, nullptr, code});
    if (entry.letter != 0) letters += text("{}{}", entry.letter, entry.value.empty() ? "" : ":");
  }
  table.push_back({});
  return {letters, table};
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
  const auto [letters, table] = getopt_tables(command);
  const std::string see_help = text("See `joulemark {} --help`", command.name);
  const auto count = static_cast<int>(words.size());
  Given given;
  for (int code = 0;
       (code = getopt_long(count, words.data(), letters.c_str(), table.data(), nullptr)) != -1;) {
    if (code == 'h') return std::nullopt;
    const bool bad_letter = code == '?' && optopt > 0 && optopt < first_code;
    const std::string word =
        bad_letter ? text("-{}", static_cast<char>(optopt)) : words[optind - 1];
    if (code == ':') throw UsageError(text("{} needs a value", in_quotes(word)), see_help);
    if (code == '?') {
      throw UsageError(text("{} has no option {}", command.name, in_quotes(word)), see_help);
    }
    const std::string name = std::ranges::find(table, code, &option::val)->name;
    detail::refuse_abbreviation(command.name, words.data(), name);
    given.emplace_back(name, optarg != nullptr ? optarg : "");
  }
  Arguments arguments = interpret(given);
  arguments.operands.assign(words.begin() + optind, words.end());
  if (command.operands.empty() && !arguments.operands.empty()) {
    throw UsageError(
        text("{} does not take {}", command.name, in_quotes(arguments.operands.front())), see_help);
  }
  if (!command.operands.empty() && arguments.operands.empty()) {
    throw UsageError(text("{} needs {}", command.name, command.operands), see_help);
  }
  if (command.completion == Completion::command && std::string_view(words[optind - 1]) != "--")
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

LoadOptions Arguments::load_options() const {
  LoadOptions result{.interval = settings.interval, .log_unit = settings.log_unit};
  for (const auto& [name, value] : options) detail::set_load_option(result, name, value);
  return result;
}

std::vector<detail::Path> Arguments::inputs() const {
  std::vector<detail::Path> paths(operands.begin(), operands.end());
  paths.insert(paths.end(), {option("regions").value_or(""), settings.rates.carbon_intensity_file});
  return paths;
}

std::string Arguments::choice(const std::string& name,
                              const std::vector<std::string>& choices) const {
  std::string value = detail::lower(option(name).value_or(choices.front()));
  if (std::ranges::count(choices, value) > 0) return value;
  throw UsageError(text("--{} is {}", name, in_quotes(value)),
                   "Choose from " + detail::join(choices, ", "));
}

}  // namespace joulemark::cli
