#include "report/flame_export.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "report/flame.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// The frames as stacks, with each distinct function once.
struct WeightedStacks {
  explicit WeightedStacks(const Report& report) {
    const std::vector<Frame> frames =
        report.functions.empty() ? region_frames(report) : function_frames(report);
    if (frames.empty())
      throw Error("the recording has no functions and no regions",
                  "Record it with `joulemark run --functions`");
    std::vector<std::uint32_t> ids{
        tree.id_of({report.functions.empty() ? "(unmarked)" : "(no function)"})};
    for (const Frame& frame : std::span(frames).subspan(1))
      ids.push_back(tree.id_of(frame.function));
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (frames[index].self <= Joules{}) continue;
      std::vector<std::uint32_t> stack{ids[index]};
      for (std::size_t outer = frames[index].parent; outer != 0; outer = frames[outer].parent)
        stack.push_back(ids[outer]);
      stacks.emplace_back(std::move(stack), frames[index].self);
    }
  }

  CallTree tree;
  std::vector<std::pair<std::vector<std::uint32_t>, Joules>>
      stacks;  ///< The innermost function is first.
};

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string number_field(std::uint64_t field, std::uint64_t number) {
  return varint(field << 3U) + varint(number);
}
std::string bytes_field(std::uint64_t field, const std::string& bytes) {
  return varint(field << 3U | 2U) + varint(bytes.size()) + bytes;
}

}  // namespace

std::string speedscope_profile(const Report& report) {
  const WeightedStacks weighted(report);
  Json frames = Json::array();
  for (const Function& function : weighted.tree.functions) {
    Json& frame = frames.emplace_back(Json{{"name", function.name}});
    if (!function.file.empty()) frame["file"] = function.file;
    if (function.line > 0) frame["line"] = function.line;
  }
  Json samples = Json::array();
  Json weights = Json::array();
  Joules total;
  for (const auto& [stack, joules] : weighted.stacks) {
    samples.push_back(std::vector(stack.rbegin(), stack.rend()));
    weights.push_back(joules.value);
    total += joules;
  }
  const Json profile{{"type", "sampled"},
                     {"name", "Energy in joules"},
                     {"unit", "none"},
                     {"startValue", 0},
                     {"endValue", total.value},
                     {"samples", std::move(samples)},
                     {"weights", std::move(weights)}};
  return dump({{"$schema", "https://www.speedscope.app/file-format-schema.json"},
               {"exporter", "joulemark"},
               {"shared", {{"frames", std::move(frames)}}},
               {"profiles", Json::array({profile})}}) +
         "\n";
}

// The numbers of the fields are those of pprof's profile.proto.
std::string pprof_profile(const Report& report) {
  const WeightedStacks weighted(report);
  std::string profile;
  std::uint64_t strings = 0;
  const auto add_string = [&](const std::string& words) {
    profile += bytes_field(6, words);
    return strings++;
  };
  for (const char* words : {"", "energy", "microjoules"}) add_string(words);
  profile += bytes_field(1, number_field(1, 1) + number_field(2, 2));
  std::uint64_t id = 0;
  for (const Function& function : weighted.tree.functions) {
    const std::uint64_t name = add_string(function.name);
    const std::uint64_t file = add_string(function.file);
    const std::string own_id = number_field(1, ++id);
    profile += bytes_field(
        5, own_id + number_field(2, name) + number_field(4, file) + number_field(5, function.line));
    profile += bytes_field(4, own_id + bytes_field(4, own_id + number_field(2, function.line)));
  }
  for (const auto& [stack, joules] : weighted.stacks) {
    std::string locations;
    for (const std::uint32_t function : stack) locations += varint(function + 1);
    profile += bytes_field(
        2, bytes_field(1, locations) + bytes_field(2, varint(std::llround(joules.value * 1e6))));
  }
  return profile + number_field(10, nanos(report.seconds).count());
}

}  // namespace joulemark::detail::inline report_folder
