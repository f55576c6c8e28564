#pragma once

#include <getopt.h>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {

/// getopt_long takes abbreviations, which a later option could make ambiguous. Call this after it
/// has returned the option `name`.
inline void refuse_abbreviation(std::string_view program, char* const* words,
                                std::string_view name) {
  const std::string_view typed = words[optind - (optarg == words[optind - 1] ? 2 : 1)];
  if (typed.starts_with("--") && typed.substr(2, typed.find('=') - 2) != name) {
    throw UsageError(text("{} has no option {}", program, in_quotes(typed)),
                     text("Write --{}", name));
  }
}

}  // namespace joulemark::detail
