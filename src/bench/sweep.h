#pragma once

#include <string>
#include <vector>

#include "compare/bench.h"

// Turns the commands as typed, with their parameters, into the commands that a bench runs.
namespace joulemark::detail::inline bench_folder {

inline constexpr std::size_t most_commands = 50;

struct Parameter {
  std::string name;
  std::vector<std::string> values;

  /// From "A,B,C", in which a backslash keeps a comma. These two throw UsageError.
  static Parameter list(const std::string& name, std::string_view values);
  /// The numbers from `first` to `last`, with as many decimals as were typed.
  static Parameter scan(const std::string& name, const std::string& first, const std::string& last,
                        const std::string& step);
};

/// One command for each combination of values, with each value in place of its {NAME}. Those
/// without a name get one. Throws UsageError.
std::vector<BenchCommand> swept(const std::vector<BenchCommand>& typed,
                                const std::vector<Parameter>& parameters);

}  // namespace joulemark::detail::inline bench_folder
