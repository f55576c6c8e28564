#pragma once

#include "compare/bench.h"
#include "report/style.h"

namespace joulemark::detail::inline compare_folder {

std::string bench_text(const Bench& bench, const Style& style);
std::string bench_markdown(const Bench& bench, const Style& style);
std::string bench_json(const Bench& bench);

}  // namespace joulemark::detail::inline compare_folder
