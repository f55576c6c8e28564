#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "mark/layout.h"

namespace joulemark::detail::mark {

using PathBuffer = std::array<char, PATH_MAX + 64>;

/// Counts the marks that could not be stored for one recorder, and tells it. `run` is its folder.
class Loss {
 public:
  /// Storing has failed at `time`, with an errno.
  void note(const char* run, int cause, std::int64_t time) {
    if (cause != cause_) {
      tell(run);
      cause_ = cause;
      since_ = time;
      count_ = told_ = 0;
    }
    tried_ = time;
    if (cause != ENOENT || missing_since_ == 0) missing_since_ = cause == ENOENT ? time : 0;
  }
  void note_success() { missing_since_ = 0; }
  void add_mark() { ++count_; }

  /// The count is in the name of an empty file, which takes no descriptor and no block.
  void tell(const char* run) {
    if (count_ == told_) return;
    const auto named = [&](std::uint64_t count) {
      PathBuffer path;
      std::snprintf(path.data(), path.size(), "%s/%s/%s%d.%lld.%d.%llu", run, folder_name,
                    loss_prefix, getpid(), static_cast<long long>(since_), cause_,
                    static_cast<unsigned long long>(count));
      return path;
    };
    const PathBuffer path = named(count_);
    if (std::rename(named(told_).data(), path.data()) == 0 ||
        mknod(path.data(), S_IFREG | 0666, 0) == 0)
      told_ = count_;
  }

  /// Where it goes on failing, trying at every mark would slow the program down.
  [[nodiscard]] bool is_too_soon(std::int64_t time) const {
    return count_ > 2000 && time - tried_ < 10'000'000;
  }
  /// A recorder soon puts back a folder that somebody else has removed.
  [[nodiscard]] bool folder_is_gone() const {
    constexpr std::int64_t patience = 30'000'000'000;
    return missing_since_ != 0 && tried_ - missing_since_ > patience;
  }

 private:
  int cause_ = 0;  ///< Of all the marks in the count; 0 if there is no loss.
  std::int64_t since_ = 0;
  std::int64_t tried_ = 0;
  std::int64_t missing_since_ = 0;  ///< When the folder was first not found; otherwise 0.
  std::uint64_t count_ = 0;
  std::uint64_t told_ = 0;  ///< The count in the name of its file; 0 until there is one.
};

}  // namespace joulemark::detail::mark
