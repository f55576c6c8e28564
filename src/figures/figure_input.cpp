#include "figures/figure_input.h"

#include "base/errors.h"
#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "compare/bench_output.h"
#include "load/load.h"
#include "report/json.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline figures_folder {
namespace {

class GalleryLoader {
 public:
  GalleryLoader(const Path& path, const ImportOptions& options, const Settings& settings)
      : path_(path), options_(options), settings_(settings) {}

  [[nodiscard]] FigureInput from_readings() const {
    Recording recording = open_paths({path_}, options_);
    Subject subject{path_};
    if (!recording.repetitions) subject.runs.push_back(report_on(recording, options_, settings_));
    for (std::size_t i = 0; recording.repetitions && i < recording.runs.size(); ++i)
      subject.runs.push_back(report_on({{recording.runs[i]}}, options_, settings_));
    return {.subjects = {std::move(subject)},
            .warnings = recording.repetitions ? recording.damage : std::vector<Warning>{}};
  }

  [[nodiscard]] FigureInput from_json(const Path& file) const {
    FigureInput input;
    read_json(file, "a result of joulemark", [&](const nlohmann::json& json) {
      if (json.at("schema") != 1)
        throw Error(in_quotes(file.native()) + " is from a later joulemark", "Upgrade joulemark");
      if (!json.contains("commands")) {
        input.subjects.push_back({path_, {stored_run(json)}});
        return;
      }
      for (const auto& command : json.at("commands"))
        input.subjects.push_back(bench_command(command));
      for (Subject& subject : input.subjects) subject.stopped = !json.at("complete").get<bool>();
      input.remarks = json.at("remarks");
      const auto words = [&](const char* key) {
        return json.contains(key) && json.at(key).is_string() ? json.at(key).get<std::string>()
                                                              : "";
      };
      input.verdict = words("verdict");
      input.yardstick = {json.value("by_share", words("compared") == "job_joules"), words("region"),
                         words("per")};
      input.is_sweep = !json.at("commands").at(0).value("parameters", Labels()).empty();
      for (const auto& warning : json.at("warnings")) input.warnings.push_back(warning);
    });
    std::erase_if(input.subjects, [](const Subject& subject) { return subject.runs.empty(); });
    if (input.subjects.empty())
      throw Error(in_quotes(path_.native()) + " has no finished run", "Run the bench again");
    return input;
  }

 private:
  [[nodiscard]] Report stored_run(const nlohmann::json& json) const {
    if (!settings_.wanted.devices.empty() || !options_.regions.empty()) {
      throw UsageError(text("{} is a finished result, whose devices and regions are fixed",
                            in_quotes(path_.native())),
                       "Name the recording that -o kept");
    }
    return with_footprint(result_from_json(json), settings_.rates);
  }

  [[nodiscard]] Subject bench_command(const nlohmann::json& command) const {
    Subject subject{masked(command.at("name").get<std::string>())};
    for (const auto& run : command.at("runs")) {
      if (!run.at("counted").get<bool>()) continue;
      const auto& name = run.at("recording");
      const Path recording =
          name.is_null() || !is_folder(path_) ? Path() : path_ / name.get<std::string>();
      subject.runs.push_back(is_folder(recording)
                                 ? report_on(open_paths({recording}, options_), options_, settings_)
                                 : stored_run(run.at("result")));
    }
    return subject;
  }

  const Path& path_;
  const ImportOptions& options_;
  const Settings& settings_;
};

}  // namespace

FigureInput figure_input_of(const Bench& bench) {
  FigureInput input{.verdict = bench_verdict(bench, {}),
                    .yardstick = bench.yardstick,
                    .is_sweep = bench.is_sweep()};
  for (const auto& [name, runs] : bench.entrants()) {
    if (!runs.empty()) input.subjects.push_back({name});
    for (const Report* run : runs) input.subjects.back().runs.push_back(*run);
  }
  return input;
}

FigureInput load_figure_input(const Path& path, const ImportOptions& options,
                              const Settings& settings) {
  const GalleryLoader loader(path, options, settings);
  if (is_bench_folder(path)) return loader.from_json(path / bench_summary_name);
  if (is_recording(path) || is_folder(path) || !json_start(path).starts_with('{'))
    return loader.from_readings();
  return loader.from_json(path);
}

}  // namespace joulemark::detail::inline figures_folder
