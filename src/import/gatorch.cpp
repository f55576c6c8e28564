#include "import/gatorch.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "import/stated_run.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// One column: the joules of each call of one module in one direction.
struct HookColumn {
  std::string name;
  bool is_loss = false;
  std::vector<Joules> calls;
};

/// Lays calls end to end on a made-up clock.
class PassLayout {
 public:
  /// The layers come first, then the model, and then the loss if there is one.
  void add_direction(std::vector<HookColumn> columns) {
    std::optional<HookColumn> loss;
    if (columns.size() > 1 && columns.back().is_loss) {
      loss = std::move(columns.back());
      columns.pop_back();
    }
    const HookColumn model = std::move(columns.back());
    columns.pop_back();
    // A layer may be called several times in a pass, or not at all.
    const std::size_t passes = std::max<std::size_t>(model.calls.size(), 1);
    std::erase_if(columns, [](const HookColumn& layer) { return layer.calls.empty(); });
    for (std::size_t pass = 0; pass < passes; ++pass) {
      const Nanos start = time_;
      Joules inside;
      for (const HookColumn& layer : columns) {
        const std::size_t count = layer.calls.size();
        for (std::size_t call = pass * count / passes; call < (pass + 1) * count / passes; ++call) {
          add_call(layer.name, time_, layer.calls[call]);
          inside += layer.calls[call];
        }
      }
      if (model.calls.empty()) break;
      exceeded = exceeded || inside > model.calls[pass] * 1.001;
      add_call(model.name, start, model.calls[pass]);
    }
    if (!loss) return;
    for (const Joules joules : loss->calls) add_call(loss->name, time_, joules);
  }

  std::vector<StatedSpan> windows;
  bool exceeded = false;  ///< The layers of some pass have more than the model.

 private:
  void add_call(const std::string& name, Nanos start, Joules joules) {
    time_ += 1ms;
    windows.push_back({name, start, time_ - start, {joules}});
  }

  Nanos time_{};
};

}  // namespace

bool is_gatorch_header(const std::vector<Heading>& headings) {
  const std::size_t first = headings.size() % 2;  // After the index, if that was kept.
  for (std::size_t i = first; i < headings.size(); i += 2) {
    if (!headings[i].name.ends_with(".forward") || !headings[i + 1].name.ends_with(".backward"))
      return false;
  }
  return headings.size() >= 2;
}

Recording read_gatorch(CsvRows& rows, const ImportOptions& options) {
  const std::size_t first = rows.headings().size() % 2;
  std::array<std::vector<HookColumn>, 2> directions;
  for (std::size_t i = first; i < rows.titles().size(); ++i)
    directions.at((i - first) % 2)
        .push_back({rows.titles()[i], rows.headings()[i].name == "loss.forward" ||
                                          rows.headings()[i].name == "loss.backward"});
  rows.skip_cut_row();
  while (rows.next_fitting("Put numbers that hold commas in quotes")) {
    for (std::size_t i = first; i < rows.cells().size(); ++i) {
      if (lower(rows.cell(i)) == "nan") continue;
      if (const auto joules = rows.amount(rows.cell(i), "joules", most_stated_joules))
        directions.at((i - first) % 2)[(i - first) / 2].calls.push_back({*joules});
    }
  }
  PassLayout layout;
  for (auto& columns : directions) layout.add_direction(std::move(columns));
  if (layout.windows.empty())
    throw Error(in_quotes(rows.path().native()) + " has no measurements", "Check the path");

  Header header{.host = options.host, .timed = false};
  header.devices.push_back({.id = "combined",
                            .name = "CPU, RAM and GPU",
                            .backend = "GATorch",
                            .stated = Method::counter});
  header.warnings.push_back(
      {"region-unresolved",
       "GATorch reads its sensors in each hook, without waiting for the GPU or for their next "
       "update, so a layer's figure may belong to its neighbors. Its file has no times."});
  if (layout.exceeded) {
    header.warnings.push_back(
        {"rows-overlap",
         "In some passes the layers have more energy than the model, whose backward hook misses "
         "most of its pass. There the layers' sum stands for the model."});
  }
  return {{stated_run(std::move(header), std::move(layout.windows))}, rows.damage()};
}

}  // namespace joulemark::detail::inline import_folder
