#include "limit_tuning/limit_cache.h"

#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "optimize/objective.h"

namespace joulemark::detail::inline limit_tuning_folder {
namespace {

constexpr const char* cache_format = "joulemark-power-limits";
constexpr int cache_version = 1;

std::vector<optimize::Measurement> measurements_in(const nlohmann::json& owner) {
  std::vector<optimize::Measurement> measurements;
  for (const auto& row : owner.at("measurements")) {
    measurements.push_back({{positive(row.at("power_limit"), "a power_limit")},
                            {positive(row.at("energy"), "an energy")},
                            Seconds(positive(row.at("time"), "a time"))});
  }
  if (measurements.empty()) throw Error("it has no measurements", "");
  std::ranges::stable_sort(measurements, std::greater{}, &optimize::Measurement::limit);
  return measurements;
}

std::string as_stored(const std::string& workload) {
  return masked(workload) == workload ? workload : hashed_workload(workload);
}

}  // namespace

std::string hashed_workload(const std::string& workload) {
  constexpr std::string_view prefix = "hash:";
  if (workload.starts_with(prefix)) return workload;
  // Without the secrets, so that they cannot be guessed from it, and may change.
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const unsigned char byte : masked(valid_utf8(workload)))
    hash = (hash ^ byte) * 0x100'0000'01B3;
  return text("{}{:016x}", prefix, hash);
}

LimitCache::LimitCache(const std::string& content) {
  const auto damaged = [](std::string_view why) {
    return Error(text("it is damaged ({})", printable(why)), "Remove it, or name another file");
  };
  if (content.size() > largest_limit_cache) throw damaged("it is over 4 MiB");
  if (trim(content).empty()) return;
  try {
    const nlohmann::json json = parse_json(content);
    of_zeus_ = !json.contains("format");
    if (of_zeus_) {
      entries_.push_back({{}, measurements_in(json)});
      return;
    }
    if (json.at("format") != cache_format || json.at("version") != cache_version)
      throw Error("it is of another format, or of a newer joulemark", "");
    for (const auto& entry : json.at("entries"))
      entries_.push_back({{entry.at("gpus"), entry.at("workload")}, measurements_in(entry)});
  } catch (const nlohmann::json::exception& error) {
    throw damaged(reason_of(error));
  } catch (const Error& error) {
    throw damaged(error.cause());
  }
}

std::optional<LimitTable> LimitCache::find(const CurveKey& key,
                                           const std::vector<Watts>& limits) const {
  const std::string workload = hashed_workload(key.workload);
  std::string mismatch;
  for (const Entry& entry : entries_) {
    if (!of_zeus_ && hashed_workload(entry.key.workload) != workload) continue;
    const Watts highest = entry.measurements.front().limit;
    if (!of_zeus_ && entry.key.gpus != key.gpus) {
      if (mismatch.empty())
        mismatch =
            text("its curve is from {}, not {}", in_quotes(entry.key.gpus), in_quotes(key.gpus));
    } else if (highest != limits.front()) {
      mismatch = text("its curve is from a GPU whose highest limit was {} W, not {} W",
                      highest.value, limits.front().value);
    } else {
      LimitTable curve{entry.measurements, !of_zeus_};
      std::erase_if(curve.measurements, [&](const auto& point) {
        return std::ranges::count(limits, point.limit) == 0;
      });
      return curve;
    }
  }
  if (mismatch.empty()) return std::nullopt;
  throw Error(mismatch, "The limits are searched anew");
}

std::optional<std::string> LimitCache::with(const CurveKey& key, const LimitTable& curve) const {
  if (of_zeus_) return std::nullopt;
  std::vector<Entry> entries = entries_;
  const Entry added{key, curve.measurements};
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.key.gpus == added.key.gpus &&
           hashed_workload(entry.key.workload) == hashed_workload(key.workload);
  });
  entries.push_back(added);
  Json listed = Json::array();
  for (const Entry& entry : entries) {
    Json rows = Json::array();
    for (const auto& [limit, joules, length] : entry.measurements)
      rows.push_back(
          {{"power_limit", limit.value}, {"energy", joules.value}, {"time", length.count()}});
    listed.push_back({{"gpus", entry.key.gpus},
                      {"workload", as_stored(entry.key.workload)},
                      {"measurements", rows}});
  }
  std::string content =
      dump({{"format", cache_format}, {"version", cache_version}, {"entries", listed}}, 1) + "\n";
  if (content.size() > largest_limit_cache)
    throw Error("it would grow past 4 MiB", "Name another file");
  return content;
}

}  // namespace joulemark::detail::inline limit_tuning_folder
