#include "stacks/shortfall.h"

#include "base/text.h"

namespace joulemark::detail::inline stacks_folder {
namespace {

std::string python_remedy(const std::string& failure) {
  if (!contains(lower(failure), "permi"))
    return text("py-spy failed with {}. Upgrade it: pip install -U py-spy", in_quotes(failure));
  return "py-spy may not read them. Run as their user; where that is so, ask for `sysctl "
         "kernel.yama.ptrace_scope=0`, or start a container with --cap-add SYS_PTRACE";
}

std::string native_remedy(const std::string& failure) {
  if (!contains(lower(failure), "permi")) return "perf failed with " + in_quotes(failure);
  return "perf may not watch them. Run as their user; where that is so, ask for `sysctl "
         "kernel.perf_event_paranoid=1`, or start a container with --cap-add PERFMON";
}

}  // namespace

void Shortfall::add(const std::string& program, const std::string& remedy) {
  programs_[remedy].insert(in_quotes(program));
}

void Shortfall::add_python(const std::string& program, const std::string& failure) {
  add(program, python_remedy(failure));
}

void Shortfall::add_native(const std::string& program, const std::string& failure) {
  add(program, native_remedy(failure));
}

std::optional<Warning> Shortfall::warning() const {
  std::vector<std::string> sentences;
  for (const auto& [remedy, names] : programs_)
    sentences.push_back(
        text("Stacks of {} are missing: {}.", listed({names.begin(), names.end()}, 3), remedy));
  if (!stopped_early.empty())
    sentences.push_back(text("Stacks were not sampled to the end, because {}.", stopped_early));
  if (sentences.empty()) return std::nullopt;
  return Warning{"functions-incomplete", join(sentences, " ")};
}

}  // namespace joulemark::detail::inline stacks_folder
