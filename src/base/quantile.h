#pragma once

#include <algorithm>
#include <vector>

namespace joulemark::detail::inline base_folder {

/// The value that `part` of the others lie below, rounding down. Zero if there are none.
template <class Value>
Value quantile(std::vector<Value> values, double part) {
  if (values.empty()) return {};
  const auto at =
      values.begin() + static_cast<std::ptrdiff_t>(part * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

template <class Value>
Value median(std::vector<Value> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace joulemark::detail::inline base_folder
