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

/// One for each request. What a request leaves unsaid is inferred from the others.
std::vector<Stages> stages_of(std::span<const ServedRequest> requests);

}  // namespace joulemark::detail::inline serving_folder
