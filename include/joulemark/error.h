#pragma once

#include <stdexcept>
#include <string>

namespace joulemark {

/// The one exception that joulemark throws. `what()` holds the cause, then the remedy.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, const std::string& remedy)
      : std::runtime_error(cause + ". " + remedy + "."), cause_size_(cause.size()) {}

  [[nodiscard]] std::string cause() const { return {what(), cause_size_}; }

  [[nodiscard]] std::string remedy() const {
    const std::string rest = what() + cause_size_ + 2;
    return rest.substr(0, rest.size() - 1);
  }

 private:
  std::size_t cause_size_;
};

}  // namespace joulemark
