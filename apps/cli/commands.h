#pragma once

// One table describes the command line. Parsing, help and shell completion all read it.

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compare/yardstick.h"
#include "settings/load_options.h"
#include "settings/settings.h"

namespace joulemark::cli {

/// As with `env` and `timeout`: a status that the measured command is unlikely to have.
inline constexpr int exit_before_launch = 125;

/// In place of a command, it makes this program the guardian that `tune` starts.
inline constexpr const char* guardian_word = "--guardian";

using detail::Completion;
using detail::Option;

struct Command;

struct Arguments {
  const Command* command = nullptr;
  /// From the config file, and then from the options.
  detail::Settings settings;
  /// The options that are not settings, by long name.
  std::multimap<std::string, std::string> options;
  std::vector<std::string> operands;

  /// The last value that was given.
  [[nodiscard]] std::optional<std::string> option(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  /// How to read the operands. Throws UsageError.
  [[nodiscard]] detail::ImportOptions import_options() const;
  /// From --compare, --region and --per. Throws UsageError.
  [[nodiscard]] detail::Yardstick yardstick() const;
  /// The operands, and the files that options name.
  [[nodiscard]] std::vector<detail::Path> inputs() const;
  /// One of the option's `choices`, by default the first. Throws UsageError for any other.
  [[nodiscard]] std::string choice(const std::string& name) const;
  /// Throws UsageError for one outside the option's range.
  [[nodiscard]] std::optional<int> count(const std::string& name) const;
  [[nodiscard]] const Option& row(const std::string& name) const;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  /// What help calls its operands; empty if it takes none.
  std::string_view operands;
  /// With `command`, options end at the first operand and joulemark's own failures exit 125.
  Completion completion = Completion::none;
  std::string_view choices;
  std::vector<Option> options;
  std::string_view details;
  int (*run)(const Arguments&) = nullptr;
};

const std::vector<Command>& commands();

/// `words` start with the command's name. Nothing if help was asked for. Throws UsageError.
std::optional<Arguments> parse(const Command& command, std::span<char*> words);

std::string general_help();
std::string help(const Command& command);

int run_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int plot_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int watch_command(const Arguments& arguments);
int metrics_command(const Arguments& arguments);
int proxy_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);
int restore_command(const Arguments& arguments);
int leases_command(const Arguments& arguments);
int server_command(const Arguments& arguments);
int plan_command(const Arguments& arguments);
int mark_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int completion_command(const Arguments& arguments);

}  // namespace joulemark::cli
