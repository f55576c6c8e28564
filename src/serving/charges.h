#pragma once

#include <span>
#include <vector>

#include "serving/cost_fit.h"

namespace joulemark::detail::inline serving_folder {

/// What a request is charged, in joules. Those of several stretches of time add up.
struct Charge {
  double prefill = 0;
  double decode = 0;
  double error = 0;
  double prefill_error = 0;
  double decode_error = 0;
  double covered = 0;  ///< The seconds of it that have readings.
  double company = 0;  ///< The requests in flight, integrated over its time.
  double share = 0;    ///< Its equal share of each of its seconds.

  [[nodiscard]] Charge plus(const Charge& other) const {
    return {prefill + other.prefill,
            decode + other.decode,
            error + other.error,
            prefill_error + other.prefill_error,
            decode_error + other.decode_error,
            covered + other.covered,
            company + other.company,
            share + other.share};
  }
};

/// Splits the energy between two times: the prices give the shape, and the readings the level.
/// Adds to `charges`, which has one for each request. Returns the energy that was idle.
Joules charge(const PowerLine& line, std::span<const Stages> requests, const CostFit::Result& fit,
              double from, double to, std::span<Charge> charges);

}  // namespace joulemark::detail::inline serving_folder
