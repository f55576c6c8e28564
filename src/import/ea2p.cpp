#include "import/ea2p.h"

#include <algorithm>

#include "base/text.h"
#include "import/stated_run.h"

namespace joulemark::detail::inline import_folder {
namespace {

bool is_duration(const Heading& heading) {
  return heading.name == "cpu.time" || heading.name == "total.elapsed.cpu.time";
}

std::optional<DeviceInfo> device_named(const std::string& name) {
  const auto device = [](std::string id, Method method, bool in_total = true) {
    return DeviceInfo{
        .id = std::move(id), .backend = "EA2P", .in_total = in_total, .stated = method};
  };
  if (const auto socket = number_after(name, "package."))
    return device(text("cpu:{}", *socket), Method::counter);
  if (const auto gpu = number_after(name, "gpu."))
    return device(text("gpu:{}", *gpu), Method::power);
  if (name == "core" || name == "uncore") return device("cpu:0/" + name, Method::counter, false);
  if (name == "psys") return device("platform", Method::counter, false);
  if (name == "energy.cpu") return device("cpu:0", Method::counter);
  if (name == "energy.memory") return device("ram:0", Method::counter);
  // EA2P gives this name both to RAPL's domain and to its own model of the memory.
  if (name == "dram" || name == "dram.energy") return device("ram:0", Method::estimate);
  return std::nullopt;
}

struct Ea2pRow {
  Nanos end{};
  StatedSpan window;
  Labels labels;
  std::vector<DeviceInfo> devices;
  std::optional<int> node;  ///< Under MPI.
};

/// Memory that has both a counter and a model counts once, by the first that gave anything.
void add_device(const DeviceInfo& device, std::optional<Joules> joules, Ea2pRow& row) {
  const std::size_t place =
      std::ranges::find(row.devices, device.id, &DeviceInfo::id) - row.devices.begin();
  if (place == row.devices.size()) {
    row.devices.push_back(device);
    row.window.joules.push_back(joules);
  } else if (row.window.joules[place] <= Joules{}) {
    row.devices[place] = device;
    row.window.joules[place] = joules;
  }
}

class Ea2pReader {
 public:
  Ea2pReader(CsvRows& rows, const ImportOptions& options)
      : rows_(rows),
        options_(options),
        duration_(std::ranges::find_if(rows.headings(), is_duration) - rows.headings().begin()) {
    for (std::size_t column = rows.column("datetime") + 1; column < duration_; ++column) {
      auto device = device_named(rows.headings()[column].name);
      if (!device) {
        header_.warnings.push_back(
            {"columns-skipped",
             text("The column {} names no device that EA2P is known to log, and was left out.",
                  in_quotes(rows.titles()[column]))});
        continue;
      }
      device->name = rows.titles()[column];
      header_.devices.push_back(std::move(*device));
      columns_.push_back(column);
    }
    header_.utc_offset = options.utc_offset;
  }

  Recording read() && {
    const std::string file = in_quotes(rows_.path().native());
    if (!options_.unit) {
      throw Error(file + " is EA2P's report, which does not store its unit of energy",
                  "Give the energy_unit that was configured, as in --log-unit Wh");
    }
    // EA2P puts the month first, unless a spreadsheet has been at it.
    order_ =
        options_.date_order.value_or(rows_.date_order("datetime").value_or(DateOrder::month_first));
    rows_.skip_cut_row();
    std::vector<Ea2pRow> all;
    while (rows_.next()) {
      if (auto row = read_row(*options_.unit)) all.push_back(std::move(*row));
    }
    if (all.empty() || columns_.empty())
      throw Error(file + " has no measurements", "Check the path");
    std::ranges::stable_sort(all, {},
                             [](const Ea2pRow& row) { return row.end - row.window.length; });
    Recording recording{.damage = rows_.damage()};
    std::map<std::optional<int>, RowClock> clocks;
    for (Ea2pRow& row : all) {
      Header header = header_;
      header.host = options_.host;
      if (row.node) header.host += text("{}node{}", header.host.empty() ? "" : "/", *row.node);
      header.labels = std::move(row.labels);
      header.devices = std::move(row.devices);
      if (std::ranges::count(header.devices, Method::estimate, &DeviceInfo::stated) > 0) {
        header.warnings.push_back({"ram-estimated",
                                   "ram:0 counts as an estimate: EA2P has a model for memory, and "
                                   "its report does not say whether that was used."});
      }
      recording.runs.push_back(
          clocks[row.node].run_of(std::move(header), std::move(row.window), row.end));
    }
    return recording;
  }

 private:
  /// Under MPI, only a measurement's first row has its time and names.
  void read_description() {
    if (rows_.cell("datetime").empty() && !rows_.cell("rank").empty() &&
        !described_.window.name.empty())
      return;
    described_ = {.end = rows_.time("datetime", order_).time,
                  .labels = {{"project", cell_text(rows_.cell("project.name"))}}};
    std::string& name = described_.window.name;
    for (const char* column : {"package", "algorithm"}) {
      if (!rows_.cell(column).empty())
        name += (name.empty() ? "" : ".") + cell_text(rows_.cell(column));
    }
    if (name.empty()) name = "measurement";
  }

  /// Each rank measures its whole machine, so only the first on each counts.
  std::optional<Ea2pRow> read_row(Joules unit) {
    const bool undated = rows_.cell("datetime").empty();
    if (lower(rows_.cell("rank")) == "total" || (undated && lower(rows_.cell(0)) == "total"))
      return std::nullopt;
    if (rows_.overlong()) {
      throw rows_.refusal("has more cells than the header",
                          "EA2P adds rows for other devices to the same file; split it there");
    }
    read_description();
    Ea2pRow row = described_;
    if (const auto rank = rows_.amount(rows_.cell("rank"), "a rank", 1e6)) {
      if (*rank > 0 && !options_.ranks_per_node) {
        throw rows_.refusal("is from another MPI rank, and each rank measures its whole machine",
                            "Say how many ranks shared each machine, as in --ranks-per-node 1");
      }
      const auto [node, place] =
          std::div(static_cast<int>(*rank), options_.ranks_per_node.value_or(1));
      if (place != 0) return std::nullopt;
      row.node = node;
    }
    const double duration = rows_.amount(rows_.cell(duration_), "seconds", 1e8).value_or(0);
    if (duration < 1e-6) {
      throw rows_.refusal("has no duration",
                          "EA2P adds rows for other devices to the same file; split it there");
    }
    row.window.length = nanos(Seconds(duration));
    Joules most;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const auto amount =
          rows_.amount(rows_.cell(columns_[i]), "energy", most_stated_joules / unit.value);
      add_device(header_.devices[i], amount ? std::optional(unit * *amount) : std::nullopt, row);
      most = std::max(most, unit * amount.value_or(0));
    }
    // The units lie a thousand times apart or more, so a wrong one nearly always shows. EA2P counts
    // whole periods, which can give a short row the energy of a few seconds.
    const Watts power = most / Seconds(duration);
    if (most > chip_ceiling * Seconds(std::max(duration, 3.0)) ||
        (duration > 0.5 && most > Joules{} && power < Watts{0.3})) {
      throw rows_.refusal(
          text("comes to {:.3g} W in that unit, which is not plausible", power.value),
          "Check --log-unit, and split a file that mixes units");
    }
    return row;
  }

  CsvRows& rows_;
  const ImportOptions& options_;
  std::size_t duration_;
  Header header_;
  std::vector<std::size_t> columns_;
  DateOrder order_ = DateOrder::month_first;
  Ea2pRow described_;
};

}  // namespace

bool is_ea2p_header(const std::vector<Heading>& headings) {
  return CsvRows::having({"project.name", "datetime"})(headings) &&
         std::ranges::any_of(headings, is_duration);
}

Recording read_ea2p(CsvRows& rows, const ImportOptions& options) {
  return Ea2pReader(rows, options).read();
}

}  // namespace joulemark::detail::inline import_folder
