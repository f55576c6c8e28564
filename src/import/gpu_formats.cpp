// The line formats of NVIDIA's tools.

#include <algorithm>
#include "base/text.h"
#include "import/line_formats.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {
namespace {

// The two lines that matter:
//   |   0  NVIDIA A40             On  |   00000000:31:00.0 Off |                    0 |
//   |  0%   27C    P0     24W /  300W |       0MiB /  46068MiB |      0%      Default |
class SmiTables final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    line = trim(line);
    if (line.empty()) return {};
    const bool expected = std::exchange(expects_readings_, false);
    if (!line.starts_with('|')) {
      if (contains(line, ":") && parse_timestamp(line, DateOrder::month_first)) date_ = line;
      return {};
    }
    split_cells(line.substr(1), '|', boxes_);
    if (boxes_.size() < 3) return {};
    split_cells(boxes_[0], ' ', words_);
    if (words_.size() < 3) return {};
    if (!expected) {
      expects_readings_ =
          number_after(words_.front(), "") && std::ranges::count(boxes_[1], ':') == 2;
      if (expects_readings_) {
        index_ = words_.front();
        name_ = trim({words_[1].begin(), words_.back().begin()});
      }
      return no_row(!expects_readings_ && contains(boxes_[0], "W /"));
    }
    const auto slash = std::ranges::find(words_.begin() + 1, words_.end(), "/");
    if (slash == words_.end()) return no_row(true);
    const auto first_word = [](std::string_view box) {
      return std::string(box.substr(0, box.find(' ')));
    };
    Fields fields{{"index", index_},
                  {"name", name_},
                  {"temperature.gpu", first_word(words_[1])},
                  {"memory.used", first_word(boxes_[1])},
                  {"utilization.gpu", first_word(boxes_[2])},
                  {"power.draw", first_word(*(slash - 1))},
                  {"power.limit", first_word(words_.back())}};
    if (!date_.empty()) fields.emplace_back("timestamp", date_);
    return fields;
  }

 private:
  std::string date_;
  std::string index_;
  std::string name_;
  bool expects_readings_ = false;  ///< The line before named a GPU.
  Cells boxes_;
  Cells words_;
};

// `dcgmi dmon`. People often put a time in front of each line.
//   #Entity   POWER    TOTEC
//   GPU 0     120.5    1234567
class DcgmMonitor final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    const std::string lowered = lower(line);
    Cells words;
    if (const std::size_t at = lowered.find("entity ");
        at != std::string::npos && contains(line.substr(0, at), "#")) {
      split_cells(line.substr(at), ' ', words);
      titles_.assign(words.begin() + 1, words.end());
      return {};
    }
    const std::size_t at = lowered.find("gpu ");
    if (titles_.empty() || at == std::string::npos) return {};
    split_cells(line.substr(at), ' ', words);
    if (words.size() != titles_.size() + 2)
      return no_row(words.size() > 2 && number_after(words[1], "") && parse_cell_number(words[2]));
    Fields fields{{"gpu", std::string(words[1])}};
    if (const std::string_view time = trim(line.substr(0, at)); !time.empty())
      fields.emplace_back("timestamp", time);
    for (std::size_t index = 0; index < titles_.size(); ++index)
      fields.emplace_back(titles_[index], words[index + 2]);
    return fields;
  }

 private:
  std::vector<std::string> titles_;
};

// Each rail has its present power, and then others such as the mean. Older releases give no unit.
//   03-20-2024 09:00:00 RAM 1000/4000MB ... VDD_IN 6000mW/5800mW VDD_SOC 1000mW/990mW
class Tegrastats final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    // A spreadsheet takes the commas between the cores' loads for separators.
    std::string lowered = lower(line);
    std::erase(lowered, '"');
    const std::size_t start = lowered.find("ram ");
    if (start == std::string::npos || !contains(lowered, "mb (lfb "))
      return no_row(contains(lowered, "lfb") || contains(lowered, "mw/"));
    Cells words;
    split_cells(std::string_view(lowered).substr(start), ' ', words);
    Fields fields;
    std::optional<double> input;
    double sum = 0;
    for (std::size_t index = 2; index < words.size(); ++index) {
      const std::string_view rail = words[index - 1];
      const std::size_t slash = words[index].find('/');
      const auto now = parse_cell_number(words[index].substr(0, slash));
      const auto last = parse_cell_number(words[index].substr(words[index].rfind('/') + 1));
      const auto is_milliwatts = [](const auto& number) {
        return number && (number->unit.empty() || number->unit == "mw");
      };
      if (words[index].ends_with("mw") && !(is_milliwatts(now) && is_milliwatts(last)))
        return no_row(true);
      if (!now || (slash == std::string_view::npos && now->unit.empty()) || !is_milliwatts(now) ||
          !is_milliwatts(last) || rail == "nc")
        continue;
      if (rail.ends_with("_in") || rail == "vin") {
        input = now->value;
        continue;
      }
      fields.emplace_back(text("{} [mW]", rail), text("{}", now->value));
      // On an AGX Orin, which has no input rail, VIN_SYS_5V0 feeds this one.
      if (!rail.starts_with("vddq")) sum += now->value;
    }
    // A line that was cut has lost some rails.
    if ((fields.empty() && !input) || fields.size() < std::exchange(rails_, fields.size()))
      return no_row(true);
    fields.emplace_back(input ? "Board input [mW]" : "Sum of all [mW]",
                        text("{}", input.value_or(sum)));
    if (const std::string_view time = trim(std::string_view(lowered).substr(0, start));
        !time.empty())
      fields.emplace_back("timestamp", time);
    return fields;
  }

 private:
  std::size_t rails_ = 0;  ///< Of the line before.
};

}  // namespace

std::unique_ptr<LineFormat> smi_tables() { return std::make_unique<SmiTables>(); }
std::unique_ptr<LineFormat> dcgm_monitor() { return std::make_unique<DcgmMonitor>(); }
std::unique_ptr<LineFormat> tegrastats() { return std::make_unique<Tegrastats>(); }

}  // namespace joulemark::detail::inline import_folder
