#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "joulemark/serving.h"

namespace joulemark::detail::inline model_folder {

/// One request to a language model, as far as it has come.
struct ServedRequest {
  /// A later state of the same request has the same key.
  std::uint64_t key = 0;
  std::uint32_t process = 0;  ///< That marked it. Zero for one from a file.
  RequestState state = RequestState::unfinished;
  Nanos start{};
  std::optional<Nanos> first_token;
  Nanos end{};  ///< While it is unfinished, the latest time at which it was known to run.
  RequestTokens tokens;
  std::string id;
  std::string model;

  void move_by(Nanos shift) {
    start += shift;
    end += shift;
    if (first_token) *first_token += shift;
  }
};

inline constexpr std::int64_t most_tokens = 1'000'000'000;
/// In bytes, for an id and for a model.
inline constexpr std::size_t longest_request_name = 200;

inline std::string_view name_of(RequestState state) {
  constexpr std::array names{"unfinished", "done", "failed", "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace joulemark::detail::inline model_folder
