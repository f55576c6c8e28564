#include "base/options.h"

#include <getopt.h>

#include <algorithm>

#include "base/errors.h"
#include "base/secrets.h"
#include "base/spelling.h"
#include "base/text.h"

namespace joulemark::detail::inline base_folder {

namespace {

std::string hint_for(std::string_view word, std::span<const Option> options) {
  std::vector<std::string> names;
  for (const Option& option : options) names.emplace_back(option.name);
  const std::string meant = likely_meant(word.substr(2, word.find('=') - 2), names);
  return meant.empty() ? "" : text("Did you mean --{}? ", meant);
}

/// getopt_long takes only an option's first value.
void take_further_values(const Option& option, std::span<char*> words, const std::string& remedy,
                         CommandLine& line) {
  for (auto more = std::ranges::count(option.value, ' '); more > 0; --more) {
    if (optind >= std::ssize(words))
      throw UsageError(text("--{} needs {}", option.name, option.value), remedy);
    line.options.emplace_back(option.name, words[optind++]);
  }
}

}  // namespace

std::optional<CommandLine> read_command_line(std::string_view program,
                                             std::span<const Option> options,
                                             std::span<char*> words, bool wraps) {
  constexpr int first_code = 256;  // Clear of every letter.
  std::string letters = wraps ? "+:h" : ":h";
  std::vector<option> table{{"help", no_argument, nullptr, 'h'}};
  for (const Option& entry : options) {
    const int code = entry.letter != 0 ? entry.letter : first_code + static_cast<int>(table.size());
    table.push_back(
        {entry.name, entry.value.empty() ? no_argument : required_argument, nullptr, code});
    if (entry.letter != 0) letters += text("{}{}", entry.letter, entry.value.empty() ? "" : ":");
  }
  table.push_back({});
  const auto unknown = [&](std::string_view word, const std::string& remedy) {
    return UsageError(
        text("{} has no option {}", program.substr(program.find(' ') + 1), in_quotes(masked(word))),
        remedy);
  };
  const std::string see_help = text("See `{} --help`", program);
  const auto count = static_cast<int>(words.size());
  CommandLine line;
  for (int code = 0;
       (code = getopt_long(count, words.data(), letters.c_str(), table.data(), nullptr)) != -1;) {
    if (code == 'h') return std::nullopt;
    const std::string_view word = words[optind - (optarg == words[optind - 1] ? 2 : 1)];
    if (code == ':') throw UsageError(text("{} needs a value", in_quotes(word)), see_help);
    if (code == '?' && optopt > 0 && optopt < first_code && optopt != 'h')
      throw unknown(text("-{}", static_cast<char>(optopt)), see_help);
    if (code == '?') throw unknown(word, hint_for(word, options) + see_help);
    const std::string name = std::ranges::find(table, code, &option::val)->name;
    // getopt_long takes abbreviations, which a later option could make ambiguous.
    if (word.starts_with("--") && word.substr(2, word.find('=') - 2) != name)
      throw unknown(word, "Write --" + name);
    line.options.emplace_back(name, optarg != nullptr ? optarg : "");
    take_further_values(*std::ranges::find(options, name, &Option::name), words, see_help, line);
  }
  line.operands.assign(words.begin() + optind, words.end());
  return line;
}

std::string options_help(std::span<const Option> options) {
  std::string out = "Options:\n";
  for (const Option& option : options) {
    const std::string letter = option.letter != 0 ? text("-{},", option.letter) : "";
    std::string usage = text("--{} {}", option.name, option.value);
    if (usage.size() > 24) usage += text("\n{:31}", "");
    out += text("  {:<4}{:<25}{}\n", letter, usage, option.help);
  }
  return out + text("  {:<29}show this help\n", "-h, --help");
}

}  // namespace joulemark::detail::inline base_folder
