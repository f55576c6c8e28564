#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "joulemark/report.h"
#include "report/style.h"

namespace joulemark::detail::inline report_folder {

/// Something to try. It rests on a figure of the run.
struct Advice {
  std::string code;
  Joules joules;        ///< What is at stake.
  std::string finding;  ///< The figure, as a sentence.
  std::string action;   ///< What to do, with the command or call.
};

/// First what was spent waiting, and then where work might be made cheaper; each by its joules.
/// docs/advice.md has the rules.
std::vector<Advice> advice_on(const Report& report, const Style& style);

/// A numbered paragraph for each of the first few, after a blank line.
std::string advice_text(const std::vector<Advice>& advice, const Style& style);

Json advice_json(const std::vector<Advice>& advice);

}  // namespace joulemark::detail::inline report_folder
