#include "bench/sweep.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/errors.h"
#include "base/secrets.h"
#include "base/text.h"

namespace joulemark::detail::inline bench_folder {
namespace {

void check_size(double commands) {
  if (commands <= most_commands) return;
  throw UsageError(text("that makes {:.0f} commands", commands),
                   text("Give up to {}, each in quotes, or fewer values", most_commands));
}

/// In one pass, so that a value is never searched for names. `${NAME}` is the shell's.
std::string filled(std::string_view pattern, const Labels& values, std::set<std::string>& used) {
  std::string out;
  while (!pattern.empty()) {
    const auto match = std::ranges::find_if(values, [&](const auto& entry) {
      return pattern.front() == '{' && pattern.starts_with("{" + entry.first + "}");
    });
    if (match == values.end() || out.ends_with('$')) {
      out += pattern.front();
      pattern.remove_prefix(1);
      continue;
    }
    out += match->second;
    used.insert(match->first);
    pattern.remove_prefix(match->first.size() + 2);
  }
  return out;
}

/// The last parameter changes fastest.
std::vector<Labels> combinations(const std::vector<Parameter>& parameters, std::size_t commands) {
  std::vector<Labels> all(1);
  for (const Parameter& parameter : parameters) {
    if (all.front().contains(parameter.name)) {
      throw UsageError(text("the parameter {} is given twice", in_quotes(parameter.name)),
                       "List all of its values at once");
    }
    check_size(static_cast<double>(commands * all.size() * parameter.values.size()));
    for (const Labels& earlier : std::exchange(all, {})) {
      for (const std::string& value : parameter.values)
        all.emplace_back(earlier)[parameter.name] = value;
    }
  }
  return all;
}

BenchCommand with_values(BenchCommand command, const Labels& values, bool is_alone,
                         std::set<std::string>& used) {
  // The values are all that tells one command's variants apart.
  if (command.name.empty() && (!is_alone || values.empty())) command.name = command.command;
  std::set<std::string> named;
  command.name = filled(command.name, values, named);
  std::vector<std::string> unnamed;
  for (const auto& [name, value] : values) {
    if (!named.contains(name)) unnamed.push_back(name + "=" + value);
    command.parameters[name] = masked(name + "=" + value) == name + "=" + value ? value : "***";
  }
  if (command.name.empty())
    command.name = join(unnamed, " ");
  else if (!unnamed.empty())
    command.name += " (" + join(unnamed, " ") + ")";
  command.name = masked(command.name);
  for (std::string* pattern :
       {&command.command, &command.setup, &command.prepare, &command.cleanup})
    *pattern = filled(*pattern, values, used);
  return command;
}

}  // namespace

Parameter Parameter::list(const std::string& name, std::string_view values) {
  Parameter parameter{name, {""}};
  for (; !values.empty(); values.remove_prefix(1)) {
    const bool is_escape = values.starts_with("\\,") || values.starts_with("\\\\");
    if (is_escape) values.remove_prefix(1);
    if (values.front() == ',' && !is_escape)
      parameter.values.emplace_back();
    else
      parameter.values.back() += values.front();
  }
  for (std::string& value : parameter.values) value = std::string(trim(value));
  return parameter;
}

Parameter Parameter::scan(const std::string& name, const std::string& first,
                          const std::string& last, const std::string& step) {
  std::size_t decimals = 0;
  const auto number = [&](const std::string& typed) {
    const auto value = parse_number(typed);
    if (!value || contains(lower(typed), "e")) {
      throw UsageError(
          text("the scan of {} has {} for a number", in_quotes(name), in_quotes(typed)),
          "Write it as in -P threads 1 8, or list the values with -L");
    }
    if (contains(typed, ".")) decimals = std::max(decimals, typed.size() - typed.find('.') - 1);
    return *value;
  };
  const double from = number(first);
  const double to = number(last);
  const double stride = number(step);
  if (to < from || stride <= 0) {
    throw UsageError(text("the scan of {} has no values", in_quotes(name)),
                     "Give the lower end first, and a step above zero");
  }
  const double count = std::floor((to - from) / stride + 1e-9) + 1;
  check_size(count);
  Parameter parameter{name};
  for (int i = 0; i < static_cast<int>(count); ++i)
    parameter.values.push_back(
        text("{:.{}f}", from + (i + 1e-12) * stride, decimals));  // Never "-0.0".
  return parameter;
}

std::vector<BenchCommand> swept(const std::vector<BenchCommand>& typed,
                                const std::vector<Parameter>& parameters) {
  check_size(static_cast<double>(typed.size()));
  std::vector<BenchCommand> commands;
  std::set<std::string> used;
  for (const Labels& values : combinations(parameters, typed.size())) {
    for (const BenchCommand& command : typed)
      commands.push_back(with_values(command, values, typed.size() == 1, used));
  }
  for (std::size_t i = 0; i < commands.size() && !parameters.empty(); ++i) {
    if (contains(commands[i].name, "***")) commands[i].name += text(" #{}", i + 1);
  }
  for (const Parameter& parameter : parameters) {
    if (used.contains(parameter.name)) continue;
    throw UsageError(text("no command uses the parameter {}", in_quotes(parameter.name)),
                     text("Write {{{}}}, without a $, where its value belongs",
                          printable(cut_to(parameter.name, 40))));
  }
  return commands;
}

}  // namespace joulemark::detail::inline bench_folder
