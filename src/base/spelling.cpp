#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace joulemark::detail::inline base_folder {
namespace {

/// How many letters must be added, dropped, changed or swapped with a neighbor.
std::size_t slips_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    const std::vector<std::size_t> before_last = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min(std::min(last[j], row[j - 1]) + 1,
                        last[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1));
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string likely_meant(std::string_view typed, const std::vector<std::string>& known) {
  const std::string word = lower(cut_to(typed, 100));
  std::string best;
  const std::size_t most = std::clamp<std::size_t>(word.size() / 3, 1, 3);
  std::size_t fewest = most + 1;
  for (const std::string& candidate : known) {
    const bool is_part =
        word.ends_with("-" + candidate) || (word.size() > 2 && candidate.starts_with(word));
    const std::size_t slips = std::min(slips_between(word, candidate), is_part ? most : fewest);
    if (slips < fewest) std::tie(best, fewest) = std::pair(candidate, slips);
  }
  return best;
}

}  // namespace joulemark::detail::inline base_folder
