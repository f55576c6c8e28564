#include "report/function_output.h"

#include <algorithm>
#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "report/json.h"
#include "report/region_table.h"

namespace joulemark::detail::inline report_folder {
namespace {

std::vector<std::size_t> shown_functions(const Report& report, std::size_t most) {
  const std::vector<FunctionReport>& functions = report.functions;
  const Joules least = report.joules.value_or(Joules{}) * 0.001;
  std::vector<std::size_t> all(functions.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::size_t> shown =
      greatest(all, most, [&](std::size_t index) { return functions[index].self_joules; });
  std::erase_if(shown, [&](std::size_t index) { return functions[index].self_joules <= least; });
  std::erase_if(all, [&](std::size_t index) {
    return is_a_librarys(functions[index].file) || functions[index].joules <= least;
  });
  all.resize(std::min(all.size(), most));
  std::vector<std::size_t> both;
  std::ranges::set_union(shown, all, std::back_inserter(both));
  return both;
}

std::string cut_short(const std::string& words, std::size_t most) {
  return words.size() > most ? text("{}...", cut_to(words, most - 3)) : words;
}

}  // namespace

bool is_a_librarys(const std::string& file) {
  return !contains(file, "/") || contains(file, "-packages/") || contains(file, "/lib/") ||
         contains(file, "/lib64/");
}

Json functions_json(const Report& report) {
  Json list = Json::array();
  for (const FunctionReport& function : report.functions) {
    list.push_back({{"name", function.name},
                    {"file", unless_empty(function.file)},
                    {"line", function.line > 0 ? Json(function.line) : Json()},
                    {"seconds", function.seconds.count()},
                    {"joules", function.joules.value},
                    {"measured_joules", function.measured_joules.value},
                    {"estimated_joules", function.estimated_joules.value},
                    {"self_joules", function.self_joules.value},
                    {"error_joules", function.error_joules.value},
                    {"resolved", function.resolved},
                    {"by_time", function.by_time}});
  }
  return list;
}

std::string place_of(const std::string& file, int line) {
  const std::size_t slash = file.rfind('/');
  const std::string name =
      file.substr((file.ends_with("/__init__.py") ? file.rfind('/', slash - 1) : slash) + 1);
  return line > 0 ? text("{}:{}", name, line) : name;
}

Table function_table(const Report& report, const Style& style, std::size_t most) {
  if (report.functions.empty()) return {};
  Table table{{{"function", "total", "own", "error", "power", "time", "where", ""}}, "lrrrrrll"};
  for (const std::size_t index : shown_functions(report, most)) {
    const FunctionReport& function = report.functions[index];
    const bool estimated = function.estimated_joules > Joules{};
    const bool measured = function.measured_joules > function.estimated_joules;
    table.rows.push_back({cut_short(function.name, 44), style.energy(function.joules, estimated),
                          style.energy(function.self_joules, estimated),
                          error_cell(function.error_joules, function.joules, measured),
                          power_text(function.joules / function.seconds, estimated),
                          duration_text(function.seconds),
                          cut_short(place_of(function.file, function.line), 32),
                          function.by_time                 ? "by time"
                          : measured && !function.resolved ? "unresolved"
                                                           : ""});
  }
  table.rows.push_back(
      {"(no function)", "",
       style.energy(report.outside_functions_joules, report.estimated_joules > Joules{})});
  return table;
}

std::string function_note(const Report& report) {
  const bool is_traced = std::ranges::count(report.warnings, "threads-assumed", &Warning::code) > 0;
  std::string note = is_traced ? "CPU energy goes to the function that was running or waiting."
                               : "CPU energy goes to the threads that were running.";
  if (report.gpu_function == "launching")
    note +=
        " GPU energy goes to the function that launched the work. The work can last longer than "
        "the call, so a function's power may exceed what the GPU draws.";
  if (report.gpu_function == "mixed")
    note +=
        " Some GPU energy goes to the function that launched the work, but much goes to the one "
        "that was running or waiting.";
  if (report.gpu_function == "running")
    note +=
        " GPU energy goes to the function that was running or waiting, which may not be the one "
        "that launched the work.";
  if (report.gpu_function == "mixed" || report.gpu_function == "running")
    note +=
        " On NVIDIA GPUs, run with CUDA_LAUNCH_BLOCKING=1 to charge the launching one throughout.";
  if (std::ranges::any_of(report.functions, &FunctionReport::by_time))
    note +=
        " \"By time\" means that a function cannot be told from those around it, and shares their "
        "energy by time.";
  return note;
}

std::string functions_text(const Report& report, const Style& style) {
  constexpr std::size_t most = 12;
  if (report.functions.empty()) return "";
  return "\n" + table_text(function_table(report, style, most)) + "  " +
         wrapped(function_note(report), "  ") + "\n";
}

}  // namespace joulemark::detail::inline report_folder
