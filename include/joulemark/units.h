#pragma once

#include <chrono>
#include <compare>

namespace joulemark {

namespace detail {

/// A double that mixes only with others of the same unit.
template <class Unit>
struct Amount {
  double value = 0;

  friend constexpr auto operator<=>(Amount, Amount) = default;
  friend constexpr Amount operator+(Amount a, Amount b) { return {a.value + b.value}; }
  friend constexpr Amount operator-(Amount a, Amount b) { return {a.value - b.value}; }
  friend constexpr Amount operator*(Amount a, double factor) { return {a.value * factor}; }
  friend constexpr double operator/(Amount a, Amount b) { return a.value / b.value; }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
};

struct JouleUnit;
struct WattUnit;

}  // namespace detail

using Joules = detail::Amount<detail::JouleUnit>;
using Watts = detail::Amount<detail::WattUnit>;
using Seconds = std::chrono::duration<double>;

namespace detail {

// Declared beside Amount, where argument-dependent lookup finds them.
constexpr Joules operator*(Watts power, Seconds time) { return {power.value * time.count()}; }
constexpr Watts operator/(Joules energy, Seconds time) { return {energy.value / time.count()}; }

}  // namespace detail

}  // namespace joulemark
