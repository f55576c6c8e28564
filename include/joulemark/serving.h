#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "joulemark/units.h"

// The energy of a language model's requests (docs/serving.md). A sensor sees only whole batches, so
// every figure here is attributed by a model.
namespace joulemark {

/// Recordings store these numbers.
enum class RequestState : std::uint8_t { unfinished, done, failed, cancelled };

struct RequestTokens {
  std::optional<std::int64_t> input;
  std::optional<std::int64_t> output;
  std::int64_t cached = 0;  ///< The part of `input` that needed no prefill.
};

struct RequestReport {
  std::string id;
  std::string model;
  RequestState state = RequestState::done;
  RequestTokens tokens;
  Seconds start{};  ///< These three count from the beginning of the recording.
  std::optional<Seconds> first_token;
  Seconds end{};

  std::optional<Joules> joules;  ///< Empty if it lies outside the readings.
  /// Empty if `tokens.input` and `first_token` both are. All its joules are then `decode_joules`.
  std::optional<Joules> prefill_joules;
  std::optional<Joules> decode_joules;
  std::optional<Joules> error_joules;  ///< One standard deviation.
  bool resolved = false;               ///< False if readings are missing for some of its time.
  double concurrency = 1;              ///< The mean number of requests in flight, itself included.
};

/// A figure for each token, over the requests that are resolved and have a count of those tokens.
struct TokenEnergy {
  Joules joules;
  Joules error_joules;
  std::int64_t tokens = 0;  ///< Of those requests, which took `sum` for them.
  Joules sum;
};

struct RequestTotals {
  std::uint64_t count = 0;
  std::int64_t input_tokens = 0;
  std::int64_t cached_tokens = 0;
  std::int64_t output_tokens = 0;
  Joules prefill_joules;
  Joules decode_joules;
  std::optional<TokenEnergy> per_input_token;   ///< Of the prefill.
  std::optional<TokenEnergy> per_output_token;  ///< Of the decoding.
  std::optional<Joules> joules_per_request;     ///< Over those that are done and resolved.
};

/// The requests that ran at about one concurrency.
struct ConcurrencyReport {
  double concurrency = 0;
  std::uint64_t count = 0;
  Joules joules_per_output_token;        ///< With their prefill.
  double output_tokens_per_second = 0;   ///< Of the server.
  std::optional<Seconds> token_latency;  ///< These two are means.
  std::optional<Seconds> first_token;
};

struct Serving : RequestTotals {
  std::optional<Joules> idle_joules;  ///< With the requests, it adds up to the report's joules.
  std::map<RequestState, std::uint64_t> states;
  bool resolved = true;    ///< False if the readings do not follow the requests.
  Seconds clock_offset{};  ///< What was added to the times of a file, to fit the readings.
  std::map<std::string, RequestTotals> models;
  std::vector<ConcurrencyReport> by_concurrency;
};

}  // namespace joulemark
