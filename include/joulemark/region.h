#pragma once

#include <cstdint>
#include <string_view>

namespace joulemark {

/// Marks a region of code for as long as it lives. It does nothing when nothing records.
class Region {
 public:
  explicit Region(std::string_view name) noexcept;
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  /// Adds an amount of work, such as ("tokens", 512), so that reports show joules per unit.
  void add_work(std::string_view unit, double amount) const noexcept;

 private:
  std::uint64_t name_ = 0;
  std::uint32_t ticket_;
};

}  // namespace joulemark
