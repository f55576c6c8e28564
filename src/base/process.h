#pragma once

#include <unistd.h>

#include "joulemark/error.h"

namespace joulemark::detail {

/// Remembers which process made an object, because a forked child gets a copy without its threads.
class OwningProcess {
 public:
  [[nodiscard]] bool inherited() const { return getpid() != id_; }

  void check() const {
    if (!inherited()) return;
    throw Error("this Meter belongs to the process that this one was forked from",
                "Mark regions here, which the parent's report includes, or make a new Meter");
  }

 private:
  pid_t id_ = getpid();
};

}  // namespace joulemark::detail
