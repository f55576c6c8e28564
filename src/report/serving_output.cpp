#include "report/serving_output.h"

#include "base/json.h"
#include "base/text.h"
#include "model/request.h"
#include "report/csv.h"
#include "report/csv_row.h"
#include "report/json.h"
#include "report/region_table.h"

namespace joulemark::detail::inline report_folder {
namespace {

Json totals_json(const RequestTotals& totals, bool measured) {
  const auto sum = [&](Joules joules) { return measured ? Json(joules.value) : Json(); };
  const auto part = [](const std::optional<TokenEnergy>& energy, Joules TokenEnergy::* figure) {
    return energy ? Json((*energy.*figure).value) : Json();
  };
  return {
      {"count", totals.count},
      {"input_tokens", totals.input_tokens},
      {"cached_tokens", totals.cached_tokens},
      {"output_tokens", totals.output_tokens},
      {"prefill_joules", sum(totals.prefill_joules)},
      {"decode_joules", sum(totals.decode_joules)},
      {"joules_per_input_token", part(totals.per_input_token, &TokenEnergy::joules)},
      {"error_joules_per_input_token", part(totals.per_input_token, &TokenEnergy::error_joules)},
      {"joules_per_output_token", part(totals.per_output_token, &TokenEnergy::joules)},
      {"error_joules_per_output_token", part(totals.per_output_token, &TokenEnergy::error_joules)},
      {"joules_per_request", or_null(totals.joules_per_request)}};
}

bool is_estimated(const Report& report) { return report.estimated_joules > Joules{}; }

std::string per_token_text(const std::optional<TokenEnergy>& energy, const Report& report,
                           const Style& style) {
  return style.energy(energy ? std::optional(energy->joules) : std::nullopt, is_estimated(report));
}

std::string sum_text(Joules joules, const Report& report, const Style& style) {
  return style.energy(report.joules ? std::optional(joules) : std::nullopt, is_estimated(report));
}

std::string latency_text(std::optional<Seconds> time) { return time ? duration_text(*time) : ""; }

}  // namespace

Json serving_json(const Serving& serving) {
  const bool measured = serving.idle_joules.has_value();
  Json json{{"method", "attributed"},
            {"resolved", serving.resolved},
            {"idle_joules", or_null(serving.idle_joules)}};
  json.update(totals_json(serving, measured));
  json["clock_offset_seconds"] = serving.clock_offset.count();
  json["states"] = json["models"] = Json::object();
  for (const auto& [state, count] : serving.states) json["states"][name_of(state)] = count;
  for (const auto& [name, totals] : serving.models)
    json["models"][name] = totals_json(totals, measured);
  json["by_concurrency"] = Json::array();
  for (const ConcurrencyReport& level : serving.by_concurrency) {
    json["by_concurrency"].push_back(
        {{"concurrency", level.concurrency},
         {"count", level.count},
         {"joules_per_output_token", level.joules_per_output_token.value},
         {"output_tokens_per_second", level.output_tokens_per_second},
         {"token_latency_seconds", or_null(level.token_latency)},
         {"first_token_latency_seconds", or_null(level.first_token)}});
  }
  return json;
}

Json request_json(const RequestReport& request) {
  return {{"id", request.id},
          {"model", unless_empty(request.model)},
          {"state", name_of(request.state)},
          {"start_seconds", request.start.count()},
          {"first_token_seconds", or_null(request.first_token)},
          {"end_seconds", request.end.count()},
          {"input_tokens", or_null(request.tokens.input)},
          {"cached_tokens", request.tokens.cached},
          {"output_tokens", or_null(request.tokens.output)},
          {"concurrency", request.concurrency},
          {"joules", or_null(request.joules)},
          {"prefill_joules", or_null(request.prefill_joules)},
          {"decode_joules", or_null(request.decode_joules)},
          {"error_joules", or_null(request.error_joules)},
          {"resolved", request.resolved}};
}

std::string requests_csv(const Report& report) {
  CsvRow header;
  const Json columns = request_json({});
  for (const auto& column : columns.items()) header << column.key();
  for (const auto& label : report.labels) header << "label." + label.first;
  std::string out = header.finish({}, {});
  for (const RequestReport& request : report.requests) {
    CsvRow row;
    for (const Json& cell : request_json(request)) add_cell(row, cell);
    out += row.finish(report.labels, report.labels);
  }
  return out;
}

Table serving_table(const Report& report, const Style& style) {
  if (!report.serving) return {};
  const Serving& serving = *report.serving;
  const bool estimated = is_estimated(report);
  const auto energy = [&](Joules joules) { return sum_text(joules, report, style); };
  const auto stage = [&](const char* name, Joules joules, std::int64_t tokens,
                         const std::optional<TokenEnergy>& each, const char* unit) {
    const bool partial =
        each && each->tokens > 0 && (each->tokens != tokens || each->sum < joules * 0.999);
    return Row{
        name,
        std::to_string(tokens),
        energy(joules),
        per_token_text(each, report, style),
        each ? error_cell(each->error_joules, each->joules,
                          report.measured_joules > report.estimated_joules)
             : "",
        partial ? text("{}, of {} that took {}", unit, each->tokens, energy(each->sum)) : unit};
  };
  std::vector<std::string> notes{"per request"};
  for (const auto& [state, count] : serving.states) {
    if (state != RequestState::done) notes.push_back(text("{} {}", count, name_of(state)));
  }
  if (!serving.resolved) notes.emplace_back("unresolved");
  Table table{{{"attributed to", "count", "energy", "each", "error", ""},
               {"requests", std::to_string(serving.count),
                energy(serving.prefill_joules + serving.decode_joules),
                style.energy(serving.joules_per_request, estimated), "", join(notes, ", ")}},
              "lrrrrl"};
  if (serving.prefill_joules > Joules{} || serving.input_tokens > 0)
    table.rows.push_back(stage("  prefill", serving.prefill_joules, serving.input_tokens,
                               serving.per_input_token, "per input token"));
  table.rows.push_back(stage("  decoding", serving.decode_joules, serving.output_tokens,
                             serving.per_output_token, "per output token"));
  table.rows.push_back({"idle", "", style.energy(serving.idle_joules, estimated)});
  return table;
}

Table model_table(const Report& report, const Style& style) {
  if (!report.serving || report.serving->models.size() - report.serving->models.count("") < 2)
    return {};
  Table table{{{"model", "requests", "energy", "per input token", "per output token"}}, "lrrrr"};
  for (const auto& [name, totals] : report.serving->models) {
    table.rows.push_back({name.empty() ? "(unknown)" : name, std::to_string(totals.count),
                          sum_text(totals.prefill_joules + totals.decode_joules, report, style),
                          per_token_text(totals.per_input_token, report, style),
                          per_token_text(totals.per_output_token, report, style)});
  }
  return table;
}

Table concurrency_table(const Report& report, const Style& style) {
  if (!report.serving || report.serving->by_concurrency.empty()) return {};
  Table table{{{"concurrency", "requests", "per output token, with prefill", "tokens/s",
                "between tokens", "first token"}},
              "rrrrrr"};
  for (const ConcurrencyReport& level : report.serving->by_concurrency) {
    table.rows.push_back({text("{:.1f}", level.concurrency), std::to_string(level.count),
                          style.energy(level.joules_per_output_token, is_estimated(report)),
                          number_text(level.output_tokens_per_second),
                          latency_text(level.token_latency), latency_text(level.first_token)});
  }
  return table;
}

std::string serving_text(const Report& report, const Style& style) {
  std::string out;
  for (const Table& table : {serving_table(report, style), model_table(report, style),
                             concurrency_table(report, style)}) {
    if (!table.rows.empty()) out += "\n" + table_text(table);
  }
  return out;
}

}  // namespace joulemark::detail::inline report_folder
