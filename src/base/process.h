#pragma once

#include <pthread.h>

#include <atomic>
#include <vector>

#include "joulemark/error.h"

namespace joulemark::detail::inline base_folder {

/// What a guardian calls itself. It may outlive the program whose settings it restores.
inline constexpr const char* guardian_name = "joulemark-guard";

/// For exec: it ends with null, and lasts as long as the strings do.
inline std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Remembers which process made an object, because a forked child gets a copy without its threads.
class OwningProcess {
 public:
  [[nodiscard]] bool inherited() const { return generation() != generation_; }

  void check() const {
    if (!inherited()) return;
    throw Error("this Meter belongs to the process that this one was forked from",
                "Mark regions here, which the parent's report includes, or make a new Meter");
  }

 private:
  /// How many forks lie between the first call and this process. Unlike getpid, it is no system
  /// call.
  static unsigned generation() {
    static std::atomic<unsigned> forks;
    [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks;
  }

  unsigned generation_ = generation();
};

}  // namespace joulemark::detail::inline base_folder
