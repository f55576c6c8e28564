#pragma once

#include "compare/bench.h"
#include "report/style.h"

namespace joulemark::detail::inline compare_folder {

/// The one sentence or three that answer the question; empty for a single command.
std::string bench_verdict(const Bench& bench, const Style& style);
std::string bench_text(const Bench& bench, const Style& style);
std::string bench_markdown(const Bench& bench, const Style& style);
std::string bench_json(const Bench& bench);

}  // namespace joulemark::detail::inline compare_folder
