#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "base/file.h"

namespace joulemark::detail::inline bench_folder {

/// Takes commands' output, and keeps only its end. It is a file in memory: a pipe would make them
/// wait for us, and would kill what they leave running once we are gone.
class OutputTail {
 public:
  /// Throws SystemError.
  OutputTail();
  [[nodiscard]] int descriptor() const { return file_.descriptor(); }
  void clear() const;
  /// A few, printable and without secrets.
  [[nodiscard]] std::vector<std::string> last_lines() const;

 private:
  [[nodiscard]] off_t start_of_tail() const;

  File file_;
  std::unique_ptr<Routine> trimming_;
};

}  // namespace joulemark::detail::inline bench_folder
