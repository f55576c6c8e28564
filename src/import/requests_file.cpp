#include "import/requests_file.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/quantile.h"
#include "base/text.h"
#include "import/file_times.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Told = FileTimes::Told;

constexpr std::size_t most_requests = 10'000'000;
/// How far the client's clock may be off when its time zone is worked out.
constexpr Nanos clock_slack = 60s;

/// Past the last if it has none of these names, which are written without separators.
std::size_t column_named(const std::vector<Heading>& headings, std::string_view names) {
  const std::vector<std::string> wanted = split(names, ' ');
  return std::ranges::find_if(headings,
                              [&](const Heading& heading) {
                                std::string name = heading.name;
                                std::erase(name, '.');
                                for (const std::string_view ending : {"seconds", "time"}) {
                                  if (name.ends_with(ending))
                                    name.resize(name.size() - ending.size());
                                }
                                return std::ranges::count(wanted, name) > 0;
                              }) -
         headings.begin();
}

class RequestsCsv {
 public:
  explicit RequestsCsv(const Path& path) : rows_(rows_of(path)) {}

  std::vector<ServedRequest> read(FileTimes& times) {
    std::vector<ServedRequest> requests;
    std::vector<std::array<Told::Clock, 3>> clocks;
    while (rows_.next_fitting("Put names and numbers that hold commas in quotes")) {
      if (is_summary(rows_.cell(0))) continue;
      if (requests.size() == most_requests)
        throw rows_.refusal("is past the limit of ten million requests", "Split the file");
      const Told start = times.read(rows_, start_);
      // Clients often note no end for a request that has failed.
      const auto first =
          is_known(first_token_) ? std::optional(times.read(rows_, first_token_)) : std::nullopt;
      const Told end = is_known(end_) ? times.read(rows_, end_) : first.value_or(start);
      if (end.time < start.time)
        throw rows_.refusal("ends before it starts", "Give its end, not its length");
      if (first && (first->time < start.time || first->time > end.time))
        throw rows_.refusal("has its first token outside its start and end",
                            "Give the time of that token, not the wait for it");
      requests.push_back({.key = requests.size(),
                          .state = state(),
                          .start = start.time,
                          .first_token = first ? std::optional(first->time) : std::nullopt,
                          .end = end.time,
                          .tokens = tokens(),
                          .id = id_ < rows_.headings().size() ? cell_text(rows_.cell(id_))
                                                              : std::to_string(requests.size()),
                          .model = cell_text(rows_.cell(model_))});
      clocks.push_back({start.clock, first.value_or(start).clock, end.clock});
    }
    for (ServedRequest& request : requests) {
      const auto [start, first, end] = clocks[request.key];
      request.start = times.placed({request.start, start});
      request.end = std::max(request.start, times.placed({request.end, end}));
      if (request.first_token)
        request.first_token =
            std::clamp(times.placed({*request.first_token, first}), request.start, request.end);
    }
    return requests;
  }

 private:
  static constexpr std::string_view outputs = "outputtokens completiontokens";

  static CsvRows rows_of(const Path& path) {
    auto rows = CsvRows::find(path, [](const std::vector<Heading>& headings) {
      return std::max({column_named(headings, "start"), column_named(headings, "end"),
                       column_named(headings, outputs)}) < headings.size();
    });
    if (rows) return std::move(*rows);
    throw Error(
        text("{} has no header with start, end and output_tokens", in_quotes(path.native())),
        "Start it with the row id,start,first_token,end,input_tokens,output_tokens");
  }

  [[nodiscard]] std::size_t column(std::string_view names) const {
    return column_named(rows_.headings(), names);
  }

  [[nodiscard]] bool is_known(std::size_t position) const {
    const std::string_view cell = rows_.cell(position);
    if (cell.size() > 4) return true;
    const std::string word = lower(cell);
    return !(word.empty() || word == "nan" || word == "na" || word == "n/a" || word == "null" ||
             word == "none" || word == "-");
  }

  [[nodiscard]] std::optional<std::int64_t> count(std::size_t position) const {
    const std::string_view cell = rows_.cell(position);
    if (!is_known(position)) return std::nullopt;
    const auto number = parse_cell_number(cell);
    // A count has no decimals, so three digits after a point or comma are thousands.
    const std::size_t mark = cell.find_first_of(".,");
    const bool grouped = mark <= 3 && mark + 4 == cell.size() && cell.front() != '0';
    const double value = number ? number->value * (grouped ? 1000 : 1) : -1;
    if (!number || !number->unit.empty() || value < 0 || value > most_tokens ||
        std::abs(value - std::round(value)) > 1e-6)
      throw rows_.refusal(text("has {} in place of a number of tokens", in_quotes(cell)),
                          "Give a whole number, or leave it empty");
    return std::llround(value);
  }

  [[nodiscard]] RequestTokens tokens() const {
    const RequestTokens tokens{count(input_), count(output_), count(cached_).value_or(0)};
    if (tokens.cached <= tokens.input.value_or(0)) return tokens;
    throw rows_.refusal("has more cached tokens than input tokens",
                        "Count the cached ones in input_tokens too");
  }

  [[nodiscard]] RequestState state() const {
    using enum RequestState;
    const std::string word = lower(rows_.cell(state_));
    if (word.empty())
      return is_known(end_) && (is_known(first_token_) || count(output_) > 0) ? done : failed;
    for (const auto& [words, state] :
         {std::pair(" done ok success completed finished ", done),
          std::pair(" cancelled canceled aborted 499 ", cancelled),
          std::pair(" failed error timeout ", failed), std::pair(" unfinished ", unfinished)}) {
      if (contains(words, " " + word + " ")) return state;
    }
    if (const auto status = number_after(word, ""); status >= 200)
      return status < 300 ? done : failed;
    throw rows_.refusal(text("has the state {}", in_quotes(word)),
                        "Give done, failed or cancelled, or an HTTP status");
  }

  CsvRows rows_;
  std::size_t id_ = column("id requestid");
  std::size_t model_ = column("model");
  std::size_t state_ = column("state status");
  std::size_t start_ = column("start");
  std::size_t first_token_ = column("firsttoken");
  std::size_t end_ = column("end");
  std::size_t input_ = column("inputtokens prompttokens");
  std::size_t output_ = column(outputs);
  std::size_t cached_ = column("cachedtokens");
};

/// Their times are those of the client's `perf_counter`.
std::vector<ServedRequest> vllm_requests(const nlohmann::json& json, const std::string& file) {
  if (!json.contains("start_times") || !json.contains("ttfts")) {
    throw Error(file + " lacks the start_times and ttfts of single requests",
                "Run `vllm bench serve` of a recent vLLM with --save-result --save-detailed");
  }
  const auto bounded = [&](const nlohmann::json& number, double most) {
    if (number >= 0 && number <= most) return number.get<double>();
    throw Error(text("{} has {} for a time or a count", file, in_quotes(number.dump())),
                "Use the file as it was written");
  };
  const auto time = [&](const nlohmann::json& number) {
    return nanos(Seconds(bounded(number, 2e9)));
  };
  std::vector<ServedRequest> requests;
  Nanos earliest = latest_time;
  for (std::size_t index = 0; index < json.at("start_times").size(); ++index) {
    const auto field = [&](const char* key) -> const nlohmann::json& {
      return json.at(key).at(index);
    };
    const bool failed = !field("errors").is_null() && !field("errors").get<std::string>().empty();
    ServedRequest request{.key = index,
                          .state = failed ? RequestState::failed : RequestState::done,
                          .start = time(field("start_times")),
                          .tokens = {std::llround(bounded(field("input_lens"), most_tokens))},
                          .id = std::to_string(index),
                          .model = json.value("model_id", "")};
    request.end = request.start + time(field("ttfts"));
    if (request.end > request.start) request.first_token = request.end;
    for (const auto& latency : field("itls"))
      request.end = std::min(request.end + time(latency), latest_time);
    // For a request that broke off, vLLM counts no tokens.
    if (!failed) request.tokens.output = std::llround(bounded(field("output_lens"), most_tokens));
    if (request.start > 0ns) earliest = std::min(earliest, request.start);
    requests.push_back(std::move(request));
  }
  for (ServedRequest& request : requests) {
    if (request.start == 0ns && request.state == RequestState::failed && earliest < latest_time)
      request.move_by(earliest);
  }
  return requests;
}

std::vector<ServedRequest> read_vllm_result(const Path& path, const Recording& recording,
                                            FileTimes& times) {
  const std::string file = in_quotes(path.native());
  std::vector<ServedRequest> requests;
  std::optional<Timestamp> date;
  read_json(path, "a result of `vllm bench serve`", [&](const nlohmann::json& json) {
    requests = vllm_requests(json, file);
    date = parse_timestamp(json.at("date").get<std::string>(), DateOrder::month_first);
  });
  if (requests.empty()) return requests;
  if (!date)
    throw Error(file + " has a date that cannot be read", "Use the file as it was written");
  // The date is the local time, in whole seconds, a little after the last request ended.
  const Nanos first = std::ranges::min(requests, {}, &ServedRequest::start).start;
  const Nanos last = std::ranges::max(requests, {}, &ServedRequest::end).end;
  const Header& header = recording.runs.front()->header();
  // On the recorded machine, the client's clock is the recording's, and no zone is needed.
  const Nanos same_clock = header.wall_begin - header.begin;
  const Nanos apart = abs(date->time - last - same_clock);
  Nanos shift = same_clock;
  if (header.imported() || apart > 15h || (apart + clock_slack) % 15min > 2 * clock_slack) {
    times.note({date->time - (last - first), Told::Clock::local});
    shift = times.placed(times.note({date->time, Told::Clock::local})) - last;
    // A client in a container often has another zone than the log.
    if (const Extent placed{first + shift, last + shift}; !times.meets_readings(placed))
      shift += times.shift_into(placed, false);
  }
  for (ServedRequest& request : requests) request.move_by(shift);
  return requests;
}

/// Times that were cut to whole seconds say nothing of a prefill, and little of a short request.
void heed_whole_seconds(std::vector<ServedRequest>& requests, const Path& path) {
  const auto is_whole = [](const ServedRequest& request) {
    return request.start % 1s == 0ns && request.end % 1s == 0ns;
  };
  if (requests.size() < 10 || !std::ranges::all_of(requests, is_whole)) return;
  std::vector<Nanos> lengths;
  for (ServedRequest& request : requests) {
    lengths.push_back(request.end - request.start);
    if (request.first_token && *request.first_token - request.start < 3s)
      request.first_token.reset();
  }
  if (median(lengths) >= 5s) return;
  throw Error(text("the times in {} are whole seconds, which is too coarse for such short requests",
                   in_quotes(path.native())),
              "Save them with milliseconds");
}

}  // namespace

std::vector<ServedRequest> read_requests(const Recording& recording, const ImportOptions& options) {
  const Path& path = options.requests;
  if (recording.runs.empty() || !recording.runs.front()->header().timed)
    throw Error("the log has no times, so requests cannot be placed in it",
                "Use a log of power over time");
  FileTimes times(recording, path, "requests", options.utc_offset, clock_slack);
  std::vector<ServedRequest> requests =
      is_json_file(path) ? read_vllm_result(path, recording, times) : RequestsCsv(path).read(times);
  if (requests.empty())
    throw Error(text("{} has no requests", in_quotes(path.native())),
                "Add a row for each, below the header");
  heed_whole_seconds(requests, path);
  for (ServedRequest& request : requests) request.move_by(-times.origin());
  return requests;
}

}  // namespace joulemark::detail::inline import_folder
