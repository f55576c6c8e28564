#pragma once

#include <deque>
#include <map>
#include <string>

#include "joulemark/report.h"
#include "model/request.h"
#include "serving/charges.h"

namespace joulemark::detail::inline serving_folder {

/// The requests that have been charged in full.
class ServingSums {
 public:
  void add(ServedRequest request, const Charge& charge);
  /// For one of which another run may have a part, as when a Meter stops and starts again. It is in
  /// no total until `describe`.
  void add_part(ServedRequest request, const Charge& charge);
  /// `later` is of a run that began so much after this one's.
  void add(const ServingSums& later, Nanos offset);
  /// Keeps only the totals of all but the latest `most`.
  void list_at_most(std::size_t most);

  /// Without `idle_joules`.
  [[nodiscard]] Serving totals() const;
  /// Gives the report its requests, unless there are none. The rest of its energy is idle.
  void describe(Report& report) &&;

  bool follows_requests = true;  ///< False if the power stayed idle while requests ran.
  Joules foreign_joules;         ///< Drawn at busy power with no request in flight.
  Seconds clock_offset{};

 private:
  /// Sums that are added as they are, by name.
  enum Sum : std::uint8_t {
    count,
    input,
    cached,
    output,
    prefill,
    decode,
    // Over the requests that each figure is about:
    input_tokens,
    input_joules,
    input_error,
    output_tokens,
    output_joules,
    output_error,
    done,
    done_joules,
    done_tokens,
    company,
    share,
    streamed,
    first_token_time,
    steps,
    step_time,
    sum_count
  };
  struct Sums : std::array<double, sum_count> {
    void add(const Sums& other);
    [[nodiscard]] RequestTotals totals() const;
  };

  static Sums sums_of(const RequestReport& request, const Charge& charge);
  Sums& of_model(const std::string& name);
  void warn(Report& report) const;

  std::deque<RequestReport> listed_;
  std::map<std::uint64_t, std::pair<ServedRequest, Charge>> parts_;  ///< By key.
  Sums all_{};
  std::map<std::string, Sums> models_;
  std::map<int, Sums> by_concurrency_;  ///< By its rounded logarithm.
  std::map<RequestState, std::uint64_t> states_;
  std::uint64_t unresolved_ = 0;
  std::uint64_t undivided_ = 0;  ///< Those that are done, and have no `prefill_joules`.
};

}  // namespace joulemark::detail::inline serving_folder
