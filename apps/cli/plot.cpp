#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "figures/figure_input.h"
#include "footprint/footprint.h"
#include "plotter.h"

namespace joulemark::cli {
namespace {

std::vector<Warning> warnings_of(const detail::FigureInput& input) {
  std::vector<Warning> warnings = input.warnings;
  for (const detail::Subject& subject : input.subjects) {
    for (const Warning& warning : subject.runs.front().warnings) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
  return warnings;
}

}  // namespace

int plot_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const Drawing drawing{arguments.choice("figure"), settings.output};
  const std::string kind = detail::lower(drawing.file.extension().native());
  std::vector<Drawing> drawings;
  if (const auto folder = arguments.option("tensorboard"))
    drawings.push_back({"tensorboard", *folder});
  if (drawings.empty() || !drawing.file.empty()) drawings.push_back(drawing);
  if (drawings.back().figure != "tensorboard" && kind != ".html" && !is_picture(drawing.file)) {
    throw detail::UsageError("plot needs -o FILE, ending in .html, .png, .svg or .pdf",
                             "For example, add -o report.html");
  }
  if (kind == ".html" && drawing.figure != "all") {
    throw detail::UsageError("an HTML report has all figures",
                             "Leave out --figure, or write a .png, .svg or .pdf");
  }
  constexpr std::size_t most_subjects = 50;
  const auto check_count = [&](std::size_t count) {
    if (count <= most_subjects) return;
    throw detail::UsageError(
        detail::text("more than {} results do not fit side by side", most_subjects),
        "Plot them in groups");
  };
  check_count(arguments.operands.size());
  check_target(drawing.file, arguments.inputs());
  detail::check_rates(settings.rates);

  const detail::ImportOptions options = arguments.import_options();
  detail::FigureInput all;
  for (const std::string& path : arguments.operands) {
    detail::FigureInput input = load_figure_input(path, options, settings);
    if (arguments.operands.size() == 1) {
      all = std::move(input);
      check_count(all.subjects.size());
      break;
    }
    for (detail::Subject& subject : input.subjects) {
      subject.name = detail::name_within(path, subject.name);
      all.subjects.push_back(std::move(subject));
    }
    check_count(all.subjects.size());
    all.warnings.insert(all.warnings.end(), input.warnings.begin(), input.warnings.end());
  }
  if (!draw(detail::SignalGate(), figure_data(all, settings.unit), drawings))
    throw Error("plot needs matplotlib, Jinja2 and, for --tensorboard, tensorboard",
                how_to_get_plots);
  if (kind != ".html") tell_warnings(warnings_of(all));  // A picture has no room for them.
  return 0;
}

}  // namespace joulemark::cli
