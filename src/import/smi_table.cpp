#include "import/smi_table.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {

// The two lines that matter:
//   |   0  NVIDIA A40             On  |   00000000:31:00.0 Off |                    0 |
//   |  0%   27C    P0     24W /  300W |       0MiB /  46068MiB |      0%      Default |
bool SmiTable::take(std::string_view line, Cells& cells) {
  line = trim(line);
  if (line.empty()) return false;
  const bool expected = std::exchange(expects_readings_, false);
  if (!line.starts_with('|')) {
    if (contains(line, ":") && parse_timestamp(line, DateOrder::month_first)) date_ = line;
    return false;
  }
  split_cells(line.substr(1), '|', boxes_);
  if (boxes_.size() < 3) return false;
  split_cells(boxes_[0], ' ', words_);
  if (words_.size() < 3) return false;
  if (!expected) {
    expects_readings_ = number_after(words_.front(), "") && std::ranges::count(boxes_[1], ':') == 2;
    if (expects_readings_) {
      index_ = words_.front();
      name_ = trim({words_[1].begin(), words_.back().begin()});
    }
    return false;
  }
  const auto slash = std::ranges::find(words_.begin() + 1, words_.end(), "/");
  if (slash == words_.end()) return false;
  const auto first_word = [](std::string_view box) { return box.substr(0, box.find(' ')); };
  cells = {
      date_,        index_,       name_, words_[1], first_word(boxes_[1]), first_word(boxes_[2]),
      *(slash - 1), words_.back()};
  return true;
}

}  // namespace joulemark::detail::inline import_folder
