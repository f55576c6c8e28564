#pragma once

#include <array>
#include <span>
#include <vector>

#include "serving/grid.h"
#include "serving/stages.h"

namespace joulemark::detail::inline serving_folder {

/// What costs energy in a server with continuous batching.
enum CostTerm : std::uint8_t {
  step_term,     ///< A step's fixed cost: reading the weights.
  prompt_term,   ///< A token of a prompt.
  output_term,   ///< A token of an answer.
  context_term,  ///< A token that a step attends to.
  term_count
};

/// What the server did in each bin.
struct ServerLoad {
  /// `stall` is the part by which decoding slows while a prefill runs at full speed.
  ServerLoad(const Grid& bins, std::span<const Stages> requests, double stall);

  Grid grid;
  PerBin active;                         ///< The requests in flight,
  PerBin decoding;                       ///< and those of them that are past their first token.
  PerBin prefilling;                     ///< The part of the time that goes to prefills.
  PerBin speed;                          ///< Of decoding, from 0 to 1.
  std::array<PerBin, term_count> rates;  ///< Per second.
  std::vector<double> paces;             ///< For each request, its steps per second at full speed.
};

/// A request's prompt tokens per second, during its prefill.
inline double prompt_rate(const Stages& request) {
  return request.prompt / std::max(request.first_token - request.prefill, 1e-6);
}

}  // namespace joulemark::detail::inline serving_folder
