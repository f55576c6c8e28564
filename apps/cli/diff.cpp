#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "compare/diff_output.h"
#include "console.h"
#include "figures/figure_input.h"

namespace joulemark::cli {
namespace {

using detail::Subject;

constexpr int exit_above_limit = 3;
constexpr int exit_inconclusive = 4;

std::optional<double> limit_of(const Arguments& arguments) {
  const auto given = arguments.option("fail-above");
  return given ? std::optional(detail::parse_percentage(*given, "--fail-above")) : std::nullopt;
}

/// The commands of two benches go together by name, and the rest in order.
std::vector<detail::Diff> compare_all(const std::vector<Subject>& before,
                                      const std::vector<Subject>& after,
                                      std::optional<double> limit,
                                      const detail::Yardstick& yardstick) {
  if (before.size() != after.size()) {
    throw Error(
        detail::text("the old result has {} commands with finished runs, and the new one {}",
                     before.size(), after.size()),
        "Compare benches of the same commands");
  }
  std::vector<const Subject*> unmatched;
  for (const Subject& subject : before) unmatched.push_back(&subject);
  std::vector<const Subject*> partners;
  for (const Subject& subject : after) {
    const auto namesake = std::ranges::find(unmatched, subject.name, &Subject::name);
    partners.push_back(namesake == unmatched.end() ? nullptr : *namesake);
    if (namesake != unmatched.end()) unmatched.erase(namesake);
  }
  std::vector<detail::Diff> diffs;
  auto next = unmatched.begin();
  for (std::size_t i = 0; i < after.size(); ++i)
    diffs.push_back(compare(partners[i] != nullptr ? *partners[i] : **next++, after[i], limit,
                            detail::usual_confidence, yardstick));
  return diffs;
}

}  // namespace

int diff_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  if (arguments.operands.size() != 2)
    throw detail::UsageError("diff needs OLD and NEW", "See `joulemark diff --help`");
  const std::optional<double> limit = limit_of(arguments);
  check_target(settings.json, arguments.inputs());
  const detail::ImportOptions options = arguments.import_options();
  const detail::FigureInput before = load_figure_input(arguments.operands[0], options, settings);
  const detail::FigureInput after = load_figure_input(arguments.operands[1], options, settings);
  std::vector<detail::Diff> diffs =
      compare_all(before.subjects, after.subjects, limit, arguments.yardstick());
  for (detail::Diff& diff : diffs) {
    diff.before_name = detail::name_within(arguments.operands[0], diff.before_name);
    diff.after_name = detail::name_within(arguments.operands[1], diff.after_name);
  }
  for (const detail::FigureInput* side : {&before, &after}) {
    for (const Warning& warning : side->warnings) {
      if (!warning.code.ends_with("-estimated"))
        diffs.back().warnings.push_back(
            {warning.code, (side == &before ? "Old: " : "New: ") + warning.message});
    }
  }

  std::vector<std::string> parts;
  for (const detail::Diff& diff : diffs) parts.push_back(diff_text(diff, summary_style(settings)));
  show_summary(settings, detail::join(parts, "\n"));
  write_json(settings, diff_json(diffs, limit));
  if (std::ranges::any_of(diffs, &detail::Diff::exceeds)) {
    tell_error("energy rose by more than " + arguments.option("fail-above").value_or(""));
    return exit_above_limit;
  }
  if (limit && std::ranges::any_of(diffs, &detail::Diff::unsound)) {
    throw Error(
        "the new result failed, or lacks readings that the old one has, so it may hide an increase",
        "Measure again, or compare only some devices with --devices");
  }
  if (std::ranges::none_of(diffs, &detail::Diff::inconclusive)) return 0;
  tell_error("it is not known whether energy rose by more than " +
             arguments.option("fail-above").value_or(""));
  return exit_inconclusive;
}

}  // namespace joulemark::cli
