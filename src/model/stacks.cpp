#include "model/stacks.h"

namespace joulemark::detail::inline model_folder {

std::uint32_t CallTree::id_of(const Function& function) {
  const auto [entry, added] = function_ids_.try_emplace(function, functions.size());
  if (added) functions.push_back(function);
  return entry->second;
}

StackId CallTree::call(StackId caller, std::uint32_t function) {
  if (nodes[caller].depth == deepest) return caller;
  const auto [entry, added] =
      stack_ids_.try_emplace(std::uint64_t{caller} << 32U | function, nodes.size());
  if (added) nodes.push_back({caller, function, nodes[caller].depth + 1});
  return entry->second;
}

std::vector<StackId> CallTree::graft(const CallTree& other) {
  std::vector<std::uint32_t> function_here;
  for (const Function& function : other.functions) function_here.push_back(id_of(function));
  std::vector<StackId> here{0};
  for (StackId stack = 1; stack < other.nodes.size(); ++stack)
    here.push_back(
        call(here[other.nodes[stack].caller], function_here[other.nodes[stack].function]));
  return here;
}

}  // namespace joulemark::detail::inline model_folder
