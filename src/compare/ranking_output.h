#pragma once

#include "base/json_fwd.h"
#include "compare/ranking.h"
#include "report/style.h"

namespace joulemark::detail::inline compare_folder {

/// Such as "estimated energy in 'step' per sample".
std::string compared_words(const Yardstick& yardstick, bool measured);

/// Names the best, says how sure that is, and what the fastest costs.
std::string ranking_verdict(const Ranking& ranking, const Style& style);

Table ranking_table(const Ranking& ranking, const Style& style);

/// Energy against time in characters, with the table's numbers for points.
std::string ranking_chart(const Ranking& ranking, const Style& style);

Json ranking_json(const Ranking& ranking);

}  // namespace joulemark::detail::inline compare_folder
