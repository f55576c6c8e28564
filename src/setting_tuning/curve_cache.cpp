#include "setting_tuning/curve_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "mark/layout.h"
#include "optimize/objective.h"

namespace joulemark::detail::inline setting_tuning_folder {
namespace {

constexpr const char* cache_format = "joulemark-power-limits";
constexpr int cache_version = 2;

const char* key_of(Knob knob) { return knob == Knob::limit ? "power_limit" : "clock"; }

std::vector<Point> points_in(const nlohmann::json& owner, Knob knob) {
  std::vector<Point> points;
  for (const auto& row : owner.at("measurements")) {
    points.push_back({positive(row.at(key_of(knob)), text("a {}", key_of(knob)).c_str()),
                      {positive(row.at("energy"), "an energy")},
                      Seconds(positive(row.at("time"), "a time")),
                      std::clamp(row.value("time_error", 0.0), 0.0, 10.0)});
  }
  if (points.empty()) throw Error("it has no measurements", "");
  std::ranges::sort(points, std::greater{}, &Point::setting);
  return points;
}

std::string as_stored(const std::string& workload) {
  return masked(workload) == workload ? workload : hashed_workload(workload);
}

}  // namespace

std::string hashed_workload(const std::string& workload) {
  constexpr std::string_view prefix = "hash:";
  if (workload.starts_with(prefix)) return workload;
  // Without the secrets, so that they cannot be guessed from it, and may change.
  return text("{}{:016x}", prefix, mark::hash_of(masked(valid_utf8(workload))));
}

CurveCache::CurveCache(const std::string& content) {
  const auto damaged = [](std::string_view why) {
    return Error(text("it is damaged ({})", printable(why)), "Remove it, or name another file");
  };
  if (content.size() > largest_curve_cache) throw damaged("it is over 4 MiB");
  if (trim(content).empty()) return;
  try {
    const nlohmann::json json = parse_json(content);
    of_zeus_ = !json.contains("format");
    if (of_zeus_) {
      entries_.push_back({{}, points_in(json, Knob::limit)});
      return;
    }
    if (json.at("format") != cache_format || json.at("version") < 1 ||
        json.at("version") > cache_version)
      throw Error("it is of another format, or of a newer joulemark", "");
    for (const auto& entry : json.at("entries")) {
      const Knob knob = entry.value("setting", "") == "clock" ? Knob::clock : Knob::limit;
      entries_.push_back({{entry.at("gpus"), entry.at("workload"), knob}, points_in(entry, knob)});
    }
  } catch (const nlohmann::json::exception& error) {
    throw damaged(reason_of(error));
  } catch (const Error& error) {
    throw damaged(error.cause());
  }
}

std::optional<StoredCurve> CurveCache::find(const CurveKey& key, const Ladder& ladder) const {
  const std::string workload = hashed_workload(key.workload);
  // The clock that a GPU reaches differs a little from run to run.
  const double leeway = key.knob == Knob::clock ? 0.05 * ladder.settings.front() : 0;
  std::string mismatch;
  for (const Entry& entry : entries_) {
    if (entry.key.knob != key.knob ||
        (!of_zeus_ && hashed_workload(entry.key.workload) != workload))
      continue;
    const double highest = entry.points.front().setting;
    if (!of_zeus_ && entry.key.gpus != key.gpus) {
      if (mismatch.empty())
        mismatch =
            text("its curve is from {}, not {}", in_quotes(entry.key.gpus), in_quotes(key.gpus));
    } else if (std::abs(highest - ladder.settings.front()) > leeway) {
      mismatch =
          text("its curve is from a GPU whose highest {} was {}, not {}", noun_of(key.knob),
               setting_text(key.knob, highest), setting_text(key.knob, ladder.settings.front()));
    } else {
      StoredCurve curve{{entry.points.front()}, !of_zeus_};
      for (const Point& point : entry.points) {
        if (point.setting < std::min(curve.points.back().setting, ladder.settings.front()) &&
            std::ranges::count(ladder.settings, point.setting) > 0)
          curve.points.push_back(point);
      }
      return curve;
    }
  }
  if (mismatch.empty()) return std::nullopt;
  throw Error(mismatch, "It is searched anew");
}

std::optional<std::string> CurveCache::with(const CurveKey& key,
                                            const std::vector<Point>& points) const {
  if (of_zeus_) return std::nullopt;
  std::vector<Entry> entries = entries_;
  const Entry added{key, points};
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.key.gpus == key.gpus && entry.key.knob == key.knob &&
           hashed_workload(entry.key.workload) == hashed_workload(key.workload);
  });
  entries.push_back(added);
  Json listed = Json::array();
  for (const Entry& entry : entries) {
    Json rows = Json::array();
    for (const Point& point : entry.points) {
      rows.push_back({{key_of(entry.key.knob), point.setting},
                      {"energy", point.joules.value},
                      {"time", point.seconds.count()},
                      {"time_error", point.time_error}});
    }
    listed.push_back({{"gpus", entry.key.gpus},
                      {"workload", as_stored(entry.key.workload)},
                      {"setting", key_of(entry.key.knob)},
                      {"measurements", rows}});
  }
  std::string content =
      dump({{"format", cache_format}, {"version", cache_version}, {"entries", listed}}, 1) + "\n";
  if (content.size() > largest_curve_cache)
    throw Error("it would grow past 4 MiB", "Name another file");
  return content;
}

std::string read_curve_cache(const Path& path) {
  const auto content = read_file(path, largest_curve_cache + 1);
  if (!content && errno != ENOENT)
    throw SystemError(errno, "it cannot be read", "Name another file");
  return content.value_or("");
}

void store_curve(const Path& path, const CurveKey& key, const std::vector<Point>& points,
                 Clock& clock) {
  std::error_code ignored;
  const Path folder = std::filesystem::absolute(path, ignored).parent_path();
  std::filesystem::create_directories(folder, ignored);
  // Jobs that share the file take turns, where the file system lets them.
  const File turn(folder, O_RDONLY | O_DIRECTORY);
  for (const Nanos end = clock.time() + 1s; flock(turn.descriptor(), LOCK_EX | LOCK_NB) != 0 &&
                                            errno == EWOULDBLOCK && clock.time() < end;)
    clock.sleep(5ms);
  if (const auto content = CurveCache(read_curve_cache(path)).with(key, points))
    replace_file(path, *content);
}

}  // namespace joulemark::detail::inline setting_tuning_folder
