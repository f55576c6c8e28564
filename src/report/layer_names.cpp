#include "report/layer_names.h"

#include <set>

#include "base/text.h"
#include "model/marks.h"

namespace joulemark::detail::inline report_folder {

bool is_layer_or_activity(const RegionReport& region) {
  const std::string& phase = region.phase;
  const bool holds_modules = phase == model_phase || is_forward(phase) || phase == "backward" ||
                             phase == "recompute" || phase == "loss";
  return !phase.empty() && (!region.module_type.empty() || !holds_modules);
}

BlockNames::BlockNames(const Report& report) {
  std::map<std::string, std::string> types;
  for (const RegionReport& region : report.regions) {
    if (!region.module_type.empty()) types[region.name] = region.module_type;
  }
  // The numbers of the blocks, by their container and their type.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> numbers;
  const auto pattern_of = [&](const std::string& name, const auto& is_repeated) {
    std::string path;
    std::vector<std::string> pattern;
    for (const std::string& piece : split(name, '.')) {
      path += piece;
      const auto type = types.find(path);
      const auto inner = types.lower_bound(path += '.');
      const bool is_block =
          parse_integer(piece) && inner != types.end() && inner->first.starts_with(path);
      const std::pair kind(path.substr(0, path.size() - piece.size() - 1),
                           type == types.end() ? std::string() : type->second);
      pattern.push_back(is_block && is_repeated(numbers[kind], piece) ? "*" : piece);
    }
    return join(pattern, ".");
  };
  for (const auto& entry : types) {
    pattern_of(entry.first, [](std::set<std::string>& seen, const std::string& number) {
      return seen.insert(number).second;
    });
  }
  for (const auto& entry : types) {
    patterns_[entry.first] = pattern_of(
        entry.first, [](const auto& seen, const auto& /*number*/) { return seen.size() > 1; });
  }
}

const std::string& BlockNames::of(const RegionReport& region) const {
  const auto found = region.module_type.empty() ? patterns_.end() : patterns_.find(region.name);
  return found == patterns_.end() ? region.name : found->second;
}

}  // namespace joulemark::detail::inline report_folder
