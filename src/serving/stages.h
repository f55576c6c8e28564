#pragma once

#include <span>
#include <vector>

#include "model/request.h"

namespace joulemark::detail::inline serving_folder {

/// When the server worked on a request, and how much it had to do.
struct Stages {
  double start = 0;
  double prefill = 0;  ///< Until then, it waited in the queue.
  double first_token = 0;
  double end = 0;

  double prompt = 0;   ///< Tokens that needed a prefill.
  double steps = 0;    ///< One for each output token after the first.
  double context = 0;  ///< The tokens that a step attends to, on average.
  bool decodes = false;
  bool guessed = false;  ///< Its first token, or a count of its tokens, is inferred.
};

/// On a GPU, a step takes about as long as the prefill of so many tokens.
inline constexpr double tokens_per_step = 100;

inline double prompt_of(const ServedRequest& request) {
  return static_cast<double>(request.tokens.input.value_or(0) - request.tokens.cached);
}

/// Their indices.
std::vector<std::size_t> order_by(const std::vector<Stages>& all, double Stages::* time);

/// One for each request. What a request leaves unsaid is inferred from the others.
std::vector<Stages> stages_of(std::span<const ServedRequest> requests);

}  // namespace joulemark::detail::inline serving_folder
