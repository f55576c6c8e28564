#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace joulemark::detail::inline base_folder {

enum class Completion : std::uint8_t { none, file, folder, command };

/// One row of a table, which parsing, help and shell completion all read.
struct Option {
  const char* name;
  char letter = 0;
  /// What help calls its value; empty for a flag. With spaces, it takes a value for each word.
  std::string_view value;
  std::string_view help;
  /// The values to offer, with spaces between them.
  std::string_view choices;
  Completion completion = Completion::none;
  /// The range of a count.
  int least = 0;
  int most = 0;
};

struct CommandLine {
  std::vector<std::pair<std::string, std::string>> options;  ///< By long name, in order.
  std::vector<std::string> operands;
};

/// `words` start with the program's name, and `program` is how a user calls it. Nothing if help was
/// asked for. If it `wraps` a command, options end at the first operand. Throws UsageError.
std::optional<CommandLine> read_command_line(std::string_view program,
                                             std::span<const Option> options,
                                             std::span<char*> words, bool wraps = false);

std::string options_help(std::span<const Option> options);

}  // namespace joulemark::detail::inline base_folder
