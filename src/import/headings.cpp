#include "import/headings.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"
#include "textio/cells.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Words = std::vector<std::string>;

struct NamedScale {
  std::string_view names;
  double scale = 1;
};

constexpr auto power_units = std::to_array<NamedScale>({{"w watt watts", 1},
                                                        {"mw milliwatt milliwatts", 1e-3},
                                                        {"uw microwatt microwatts", 1e-6},
                                                        {"kw kilowatt kilowatts", 1e3}});
constexpr auto energy_units = std::to_array<NamedScale>({{"j joule joules ws", 1},
                                                         {"mj millijoule millijoules", 1e-3},
                                                         {"uj microjoule microjoules", 1e-6},
                                                         {"kj kilojoule kilojoules", 1e3},
                                                         {"mwh", 3.6},
                                                         {"wh", 3.6e3},
                                                         {"kwh", 3.6e6}});
constexpr auto time_units = std::to_array<NamedScale>({{"ns nanos nanoseconds", 1},
                                                       {"us usec micros microseconds", 1e3},
                                                       {"ms msec millis milliseconds", 1e6},
                                                       {"s sec secs second seconds", 1e9},
                                                       {"min mins minutes", 6e10},
                                                       {"h hr hrs hours", 3.6e12}});

// Each of these is a list of words.
constexpr std::string_view of_gpu = "gpu cuda nvidia nvml graphics gfx tbp tgp card";
constexpr std::string_view of_cpu = "cpu pkg package processor rapl socket";
constexpr std::string_view of_memory = "ram dram dimm mem memory";
constexpr std::string_view of_cores = "core cores cor ia pp0";
constexpr std::string_view of_uncore = "uncore gt pp1";
constexpr std::string_view of_all =
    "total tot sum all overall combined system sys node machine host server platform psys wall ac "
    "input in vin inlet mains ipmi bmc";
constexpr std::string_view of_power = "power powers pwr wattage p";
constexpr std::string_view of_interval = "delta interval increment diff";
constexpr std::string_view second_best =
    "average avg mean chip asic only instant instantaneous output out ppt";
constexpr std::string_view fillers =
    "energy draw drawn usage used consumption consumed cumulative cum accumulated counter act "
    "active "
    "real current value reading measured board tgp tbp s of vdd pom dcgm fi dev smi smu intel amd "
    "5v pdu";
/// A heading with one of these is of no reading.
constexpr std::string_view not_drawn =
    "begrenzung grenze grenzwert faktor schein blind limit limits cap max maximum min minimum peak "
    "tdp default budget target threshold pl1 pl2 pl3 pl4 psyspl1 psyspl2 "
    "factor state mode per efficiency aprt apparent reactive percent pct ratio std stddev idle "
    "baseline violation throttle throttling management cost price va var";
constexpr std::string_view of_time =
    "stamp of day date utc unix epoch iso iso8601 local system wall clock sample current since "
    "start relative rel monotonic in up last changed";

bool is_in(std::string_view word, std::string_view list) {
  for (std::size_t at = 0; !word.empty() && (at = list.find(word, at)) < list.size(); ++at) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

bool any_in(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_in(word, list); });
}

template <std::size_t count>
std::optional<double> scale_in(const std::array<NamedScale, count>& units, std::string_view word) {
  for (const auto& [names, scale] : units) {
    if (is_in(word, names)) return scale;
  }
  return std::nullopt;
}

/// In lower case, with "u" for micro, plain brackets for the wide ones of Asian keyboards, and
/// English for the German of HWiNFO and of wall meters.
std::string folded(std::string_view title) {
  std::string result = lower(plain_spaces(title));
  constexpr auto plain =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"leistungsaufnahme", "power"},
                                                                    {"leistung", "power"},
                                                                    {"energie", "energy"},
                                                                    {"verbrauch", " consumption"},
                                                                    {"gesamt", "total"},
                                                                    {"grafikkarte", "gpu"},
                                                                    {"prozessor", "cpu"},
                                                                    {"arbeitsspeicher", "ram"},
                                                                    {"sekunden", "seconds"},
                                                                    {"minuten", "minutes"},
                                                                    {"zeitstempel", "timestamp"},
                                                                    {"uhrzeit", "time"},
                                                                    {"zeit", "time"},
                                                                    {"datum", "date"},
                                                                    {"\u00B5", "u"},
                                                                    {"\u03BC", "u"},
                                                                    {"\u039C", "u"},
                                                                    {"\u00B7", " "},
                                                                    {"\uFF08", "("},
                                                                    {"\uFF09", ")"}});
  for (const auto& [from, to] : plain) {
    if (const std::size_t at = result.find(from); at != std::string::npos)
      result.replace(at, from.size(), to);
  }
  return result;
}

/// Some words are also found within others, so that "GPU0PowerW" and its upper case read alike.
Words words_of(std::string_view title) {
  constexpr std::size_t longest_title = 200;
  static const Words inner = split(
      "milliwatts milliwatt microwatts microwatt kilowatts kilowatt wattage watts watt millijoules "
      "microjoules kilojoules joules joule timestamp time powers power energy limit gpu cpu total",
      ' ');
  std::string rest = folded(title.substr(0, longest_title));
  Words words(1);
  for (std::size_t at = 0; at < rest.size(); ++at) {
    const auto known = std::ranges::find_if(
        inner, [&](const std::string& word) { return rest.compare(at, word.size(), word) == 0; });
    const char c = rest[at];
    if (known != inner.end()) {
      // "mWatts" is one word, but "RAMWatts" is two.
      const bool prefixed =
          is_in(words.back(), "m u k") && is_in(*known, "watts watt joules joule");
      if (prefixed) words.back() += known->front();
      words.insert(words.end(), {prefixed ? "" : *known, ""});
      at += known->size() - 1;
    } else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c < 0) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

/// The number at the end of a word such as "package0", which it takes off.
std::optional<int> take_index(std::string& word) {
  const std::size_t start = word.find_last_not_of("0123456789") + 1;
  const auto index = number_after(word.substr(start), "");
  const std::string stem = word.substr(0, start);
  if (!index ||
      !(stem.empty() || is_in(stem, of_gpu) || is_in(stem, of_cpu) || is_in(stem, of_memory)))
    return std::nullopt;
  word = stem;
  return index;
}

bool says_nothing(const std::string& word) {
  return word.empty() || is_in(word, fillers) || is_in(word, of_power) ||
         is_in(word, of_interval) || is_in(word, second_best) || scale_in(power_units, word) ||
         scale_in(energy_units, word);
}

Consumer consumer_in(Words words) {
  Consumer consumer;
  Words others;
  bool after_other = false;
  for (std::string& word : words) {
    // In "8-pin 1" and "core 3", the number is the part's.
    const bool is_number = number_after(word, "").has_value();
    if (const auto index =
            is_number && (after_other || consumer.index) ? std::nullopt : take_index(word))
      consumer.index = index;
    after_other = !says_nothing(word) && !is_in(word, of_gpu) && !is_in(word, of_cpu) &&
                  !is_in(word, of_all) && !is_in(word, of_memory);
    if (after_other)
      others.push_back(is_in(word, of_cores) ? "core" : is_in(word, of_uncore) ? "uncore" : word);
  }
  const bool gpu = any_in(words, of_gpu);
  if (gpu && any_in(words, "i integrated")) return {"cpu", {}, "uncore"};
  const bool cpu = any_in(words, "cpu processor rapl") || (!gpu && any_in(words, of_cpu));
  if (gpu && cpu) return {.part = "cpu-and-gpu"};
  if (gpu && any_in(words, of_memory)) others.emplace_back("memory");
  others.erase(std::ranges::unique(others).begin(), others.end());  // As in "IA cores".
  consumer.part = join(others, "-");
  consumer.all = any_in(words, of_all) && others.empty();
  if (gpu) {
    consumer.kind = "gpu";
  } else if (any_in(words, of_memory)) {
    consumer.kind = "ram";
  } else if (cpu || consumer.part.starts_with("core") || consumer.part == "uncore") {
    consumer.kind = "cpu";
  }
  return consumer;
}

/// Takes off the word that follows the `unit` in "watt-hours" and "kW h", and returns its seconds.
std::optional<double> take_time(Words& words, const std::string& unit) {
  constexpr std::string_view hours = "h hr hrs hour hours";
  const auto found =
      std::ranges::adjacent_find(words, [&](const std::string& first, const std::string& second) {
        return first == unit && (is_in(second, hours) || is_in(second, "sec secs second seconds"));
      });
  if (found == words.end()) return std::nullopt;
  const double length = is_in(found[1], hours) ? 3600 : 1;
  words.erase(found + 1);
  return length;
}

/// What turns a milli that is written "M" into a mega. In a heading that is all in capitals, it
/// stays.
double mega_factor(std::string_view title) {
  const bool has_small = std::ranges::any_of(title, [](char c) { return c >= 'a' && c <= 'z'; });
  return has_small && (contains(title, "MJ") || contains(title, "MWh")) ? 1e9 : 1;
}

/// The instant reading of an A100 or H100 sees only a quarter of the time.
int rank_of(const Words& words) {
  if (any_in(words, "instant chip asic only tgp output out")) return 2;
  return any_in(words, second_best) ? 1 : 0;
}

/// What stands in its last brackets.
Words bracketed(std::string_view title) {
  const std::size_t open = title.find_last_of("[(");
  return open == std::string_view::npos ? Words() : words_of(title.substr(open));
}

}  // namespace

std::optional<double> unit_scale(std::string_view unit, bool of_energy) {
  const std::string word = folded(unit);
  return of_energy ? scale_in(energy_units, word) : scale_in(power_units, word);
}

Consumer consumer_of(std::string_view words) { return consumer_in(words_of(words)); }

std::optional<EnergyHeading> energy_heading(std::string_view title) {
  Words words = words_of(title);
  // These two are DCGM's names for NVML's counter.
  if (words == Words{"totec"} || lower(title) == "dcgm_fi_dev_total_energy_consumption")
    return EnergyHeading{Measure::counter, 1e-3, {.kind = "gpu"}};
  if (any_in(words, not_drawn) || contains(title, "%") || contains(title, "/")) return std::nullopt;
  EnergyHeading heading;
  const bool power = any_in(words, "power powers pwr wattage");
  bool energy = any_in(words, "energy") && !power;
  const bool named = energy || power;
  std::string unit;
  for (const std::string& word : words) {
    for (const bool of_energy : {false, true}) {
      if (const auto scale = unit_scale(word, of_energy))
        std::tie(heading.scale, energy, unit) = std::tuple(scale, of_energy, word);
    }
  }
  if (const auto time = energy ? std::nullopt : take_time(words, unit))
    std::tie(heading.scale, energy) = std::pair(heading.scale.value_or(1) * *time, true);
  if (heading.scale) heading.scale = *heading.scale * mega_factor(title);
  const Words in_brackets = bracketed(title);
  if (unit.empty() && (!named || !std::ranges::all_of(in_brackets, says_nothing)))
    return std::nullopt;
  // "Total energy" is as often a counter as a sum of devices.
  if (energy && any_in(words, "consumption")) std::erase(words, "total");
  if (any_in(words, "board tbp tgp")) std::erase(words, "total");  // Of one card.
  if (!energy && any_in(words, "delta diff")) return std::nullopt;
  const bool interval = any_in(words, of_interval);
  heading.measure = energy ? (interval ? Measure::increment : Measure::counter)
                           : (interval ? Measure::mean_power : Measure::power);
  heading.consumer = consumer_in(words);
  heading.rank = rank_of(words);
  const Consumer& consumer = heading.consumer;
  heading.sure = !consumer.kind.empty() || consumer.part.empty() ||
                 consumer.part.starts_with("psu") ||
                 (!unit.empty() && (named || unit.size() > 2 || !in_brackets.empty()));
  return heading;
}

std::optional<TimeHeading> time_heading(std::string_view title) {
  const Words words = words_of(title);
  TimeHeading heading{.elapsed = any_in(words, "elapsed")};
  for (const std::string& word : words) {
    if (const auto unit = scale_in(time_units, word)) {
      heading.unit = Nanos(static_cast<std::int64_t>(*unit));
    } else if (!is_in(word, of_time) && !is_in(word, "timestamp time ts t elapsed")) {
      return std::nullopt;
    }
  }
  if (any_in(words, "start") && !any_in(words, "since")) return std::nullopt;
  if (any_in(words, "timestamp stamp unix epoch") ||
      (any_in(words, "date") && any_in(words, "time")))
    return heading;
  heading.rank = heading.elapsed ? 3 : any_in(words, "time ts") ? 1 : 2;
  return any_in(words, "time ts t date elapsed seconds sec secs millis monotonic changed")
             ? std::optional(heading)
             : std::nullopt;
}

bool speaks_of_gpu(std::string_view title) {
  return any_in(words_of(title), "gpu cuda gfx sm vram");
}

}  // namespace joulemark::detail::inline import_folder
