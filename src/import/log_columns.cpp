#include "import/log_columns.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t most_columns = 4096;
constexpr std::string_view nvidias_power = "power.draw power.draw.average power.draw.instant pwr";
/// A shell loop that asks for one GPU at a time gets index 0 for each, and adds its own "gpu".
constexpr std::string_view gpu_indices =
    "gpu gpu.id gpuid gpu.index gpu.idx gpu.num gpu.number gpu.no gpuindex card device.index index";

/// The best column that holds a time in the first `rows`, or else the best that claims to.
void assign_time(const Titles& titles, const std::vector<Titles>& rows, LogLayout& layout) {
  const auto date = Headings(titles).position("date datum");
  const auto cell = [&](std::size_t position) {
    std::string content;
    for (const Titles& row : std::span(rows).first(std::min<std::size_t>(rows.size(), 3))) {
      if (position < row.size() && !is_time(content) && !row[position].empty())
        content = row[position];
    }
    return content;
  };
  int best = 100;
  for (std::size_t position = 0; position < std::min(titles.size(), most_columns); ++position) {
    auto heading = time_heading(titles[position]);
    // As the index of a table from pandas.
    if (!heading && contains(cell(position), ":") && is_time(cell(position))) heading = {.rank = 4};
    // The epochs of a training are no Unix times.
    if (!heading ||
        (lower(titles[position]) == "epoch" && !rows.empty() && cell(position).size() < 9))
      continue;
    const int rank =
        heading->rank +
        (is_time(cell(position)) && (position != date || cell(position).size() > 8) ? 0 : 10);
    if (rank >= best) continue;
    std::tie(best, layout.time, layout.time_heading) = std::tuple(rank, position, *heading);
  }
  if (date && layout.time && layout.time != date && contains(cell(*layout.time), ":") &&
      !parse_timestamp(cell(*layout.time), DateOrder::day_first) &&
      !parse_timestamp(cell(*layout.time), DateOrder::month_first) &&
      (std::ranges::count(cell(*layout.time), ':') == 2 || !parse_time_of_day(cell(*layout.time))))
    layout.date = date;
}

/// Leaves out the titles of columns that are named like those of devices, but hold something else.
Titles naming_titles(Titles titles, const std::vector<Titles>& rows) {
  const Headings headings(titles);
  const auto cells_of = [&](std::size_t position) {
    Titles cells;
    for (const Titles& row : rows) cells.push_back(position < row.size() ? row[position] : "");
    return cells;
  };
  const bool nvidias = headings.position(nvidias_power).has_value();
  // As in "GPU (W)", or in the loads "cpu,gpu".
  for (std::string& title : titles) {
    if (!parse_heading(title).unit.empty() && (contains(title, "%") || energy_heading(title)))
      title.clear();
  }
  for (std::size_t position = 0; position < std::min(titles.size(), most_columns) && !rows.empty();
       ++position) {
    if (std::ranges::all_of(cells_of(position),
                            [](const std::string& cell) { return cell.empty(); }))
      titles[position].clear();
  }
  const auto is_load = [](const std::string& cell) { return parse_number(cell) > 64; };
  if (const auto gpu = headings.position("gpu");
      gpu && (headings.position("cpu") || std::ranges::any_of(cells_of(*gpu), is_load)))
    titles[*gpu].clear();
  if (const auto index = headings.position("index"); index && !nvidias && rows.size() > 2) {
    const Titles cells = cells_of(*index);  // pandas numbers its rows.
    if (std::set(cells.begin(), cells.end()).size() == cells.size()) titles[*index].clear();
  }
  // Devices take turns, and the phases of a program do not.
  if (const auto name = headings.position("name");
      name && !nvidias && rows.size() > 2 && !headings.position(gpu_indices)) {
    Titles cells = cells_of(*name);
    const auto runs = std::ranges::unique(cells).begin() - cells.begin();
    if (3 * runs <= std::ssize(cells)) titles[*name].clear();
  }
  return titles;
}

void assign_identity(const Titles& titles, const Titles& row, LogLayout& layout) {
  const Headings headings(titles);
  layout.host = headings.position("host hostname node node.name machine server");
  layout.uuid = headings.position("uuid gpu.uuid");
  layout.name = headings.position("name gpu.name");
  layout.identity = headings.position(gpu_indices);
  layout.identity_is_index = layout.identity.has_value();
  if (!layout.identity)
    layout.identity =
        headings.position("uuid gpu.uuid pci.bus.id gpu.bus.id pci.bus serial gpu.serial");
  if (layout.identity) return;
  layout.identity = headings.position(
      "device device.id sensor component domain zone rail channel socket package outlet plug psu "
      "meter meter.id entity.id");
  if (!layout.identity && !layout.of_gpus) layout.identity = layout.name;
  const bool numbered =
      layout.identity < row.size() && layout.identity && number_after(row[*layout.identity], "");
  layout.identity_is_index = numbered && layout.identity == headings.position("device device.id");
  layout.identity_is_label = layout.identity && !layout.identity_is_index;
  // Each socket has its own package and RAM, as each machine does.
  if (const auto socket = headings.position("socket socket.id package package.id");
      !layout.host && layout.identity_is_label && socket != layout.identity)
    layout.host = socket;
}

/// What HWiNFO calls the "GPU ASIC Power" of an APU is the whole package.
void move_graphics_into_apu(const Titles& titles, std::vector<EnergyColumn>& columns) {
  const auto title_has = [](std::string_view words) {
    return [words](const std::string& title) { return lower(title).starts_with(words); };
  };
  const auto asic = std::ranges::find_if(columns, title_has("gpu asic"), &EnergyColumn::title);
  if (asic == columns.end() || std::ranges::none_of(titles, title_has("apu "))) return;
  asic->heading.consumer = {"cpu", {}, "asic"};
  const auto is_card = [](const EnergyColumn& column) {
    return column.heading.consumer.kind == "gpu" && column.heading.consumer.part.empty();
  };
  if (std::ranges::any_of(columns, is_card)) return;
  for (EnergyColumn& column : columns) {
    Consumer& consumer = column.heading.consumer;
    if (consumer.kind == "gpu") consumer = {"cpu", {}, "gpu-" + consumer.part};
  }
}

void assign_status(const Headings& headings, LogLayout& layout) {
  layout.limit = headings.first("enforced.power.limit power.limit");
  const auto add = [&](Quantity quantity, std::string_view names) {
    if (const auto column = headings.first(names)) layout.status.emplace_back(quantity, *column);
  };
  add(Quantity::utilization,
      "utilization.gpu utilization sm gfx.activity gfx gpu.utilization gpu.load gputl");
  add(Quantity::memory, "memory.used memory fb used.vram vram.used");
  add(Quantity::temperature,
      "temperature.gpu gpu.temperature temperature gtemp temp hotspot hotspot.temperature edge "
      "tmptr");
  add(Quantity::clock,
      "clocks.current.sm clocks.sm clocks.current.graphics clocks.gr pclk gfx.0.clk gfx.clk "
      "gfx.clock gpu.clock smclk");
  add(Quantity::memory_clock, "clocks.current.memory clocks.mem mclk mem.0.clk");
  add(Quantity::throttle, "clocks.event.reasons.active clocks.throttle.reasons.active");
}

}  // namespace

Headings::Headings(const Titles& titles) {
  for (const std::string& title : titles) headings_.push_back(parse_heading(title));
}

std::optional<LogColumn> Headings::first(std::string_view names) const {
  for (const std::string& name : split(names, ' ')) {
    const auto found = std::ranges::find(headings_, name, &Heading::name);
    if (found != headings_.end())
      return LogColumn{static_cast<std::size_t>(found - headings_.begin()), found->name,
                       found->unit};
  }
  return std::nullopt;
}

std::optional<std::size_t> Headings::position(std::string_view names) const {
  const auto column = first(names);
  return column ? std::optional(column->position) : std::nullopt;
}

std::vector<EnergyColumn> energy_columns(const Titles& titles) {
  std::vector<EnergyColumn> columns;
  for (std::size_t position = 0; position < std::min(titles.size(), most_columns); ++position) {
    if (const auto heading = energy_heading(titles[position]))
      columns.push_back({position, titles[position], *heading});
  }
  const auto is_unsure = [](const EnergyColumn& column) { return !column.heading.sure; };
  if (!std::ranges::all_of(columns, is_unsure)) std::erase_if(columns, is_unsure);
  // Beside a plug's "power", its "total [kWh]" is its count, and not a sum of devices.
  const auto is_bare_power = [](const EnergyColumn& column) {
    return column.heading.consumer.is_blank() && !is_energy(column.heading.measure);
  };
  for (EnergyColumn& column : columns) {
    if (is_energy(column.heading.measure) && column.heading.consumer.kind.empty() &&
        contains(lower(column.title), "total") && std::ranges::any_of(columns, is_bare_power))
      column.heading.consumer.all = false;
  }
  move_graphics_into_apu(titles, columns);
  // Beside two numbered devices, one without a number is their sum.
  std::map<std::string, std::set<int>> numbers;
  for (const EnergyColumn& column : columns) {
    const Consumer& consumer = column.heading.consumer;
    if (consumer.index && consumer.part.empty()) numbers[consumer.kind].insert(*consumer.index);
  }
  for (EnergyColumn& column : columns) {
    Consumer& consumer = column.heading.consumer;
    consumer.all = consumer.all ||
                   (!consumer.index && consumer.part.empty() && numbers[consumer.kind].size() > 1);
  }
  return columns;
}

bool is_time(std::string_view cell) {
  return parse_timestamp(cell, DateOrder::month_first) ||
         parse_timestamp(cell, DateOrder::day_first) || parse_time_of_day(cell);
}

void assign_columns(const Titles& titles, const std::vector<Titles>& rows, LogLayout& layout) {
  const Headings headings(titles);
  const Titles row = rows.empty() ? Titles() : rows.front();
  const bool nvidia = headings.position(nvidias_power).has_value();
  layout.of_gpus = layout.of_gpus || nvidia || std::ranges::any_of(titles, speaks_of_gpu);
  assign_time(titles, rows, layout);
  assign_identity(naming_titles(titles, rows), row, layout);
  assign_status(headings, layout);
  layout.decimal_comma =
      layout.separator != ',' && std::ranges::any_of(row, [](const std::string& cell) {
        return contains(cell, ",") && !contains(cell, ".") && parse_cell_number(cell);
      });
  const bool amd = headings.position("gfx.voltage gfx.clock gfx.clk") ||
                   (layout.identity_is_index &&
                    headings.position("socket.power current.socket.power average.socket.power"));
  layout.of_gpus = layout.of_gpus || amd || (layout.identity && !layout.identity_is_label);
  if (nvidia || amd || (layout.of_gpus && layout.header_line == 0 && !layout.format))
    layout.maker = amd ? "AMD" : "NVIDIA";
  for (EnergyColumn& column : layout.energies) {
    Consumer& consumer = column.heading.consumer;
    if (amd && consumer.kind == "cpu") consumer.kind.clear();  // To amd-smi, a socket is a card.
    // A Grace Hopper module holds the CPU too.
    if (nvidia && consumer.part == "module") consumer = {.all = true};
  }
}

}  // namespace joulemark::detail::inline import_folder
