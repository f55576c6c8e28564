#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "joulemark/error.h"

namespace joulemark::detail::inline base_folder {

/// The request itself is malformed, whatever the machine or the data.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline std::string errno_text(int code) { return std::generic_category().message(code); }

/// A system call failed.
class SystemError : public Error {
 public:
  SystemError(int code, const std::string& action, const std::string& remedy)
      : Error(action + ": " + errno_text(code), remedy), code_(code) {}

  [[nodiscard]] int code() const { return code_; }
  [[nodiscard]] bool out_of_space() const {
    return code_ == ENOSPC || code_ == EDQUOT || code_ == EFBIG;
  }

 private:
  int code_;
};

}  // namespace joulemark::detail::inline base_folder
