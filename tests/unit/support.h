#pragma once

#include <gtest/gtest.h>

#include "base/file.h"
#include "rig.h"

namespace joulemark::detail {

/// A folder that goes with the test.
class TestFolder {
 public:
  explicit TestFolder(const Path& parent = testing::TempDir())
      : path_(parent / ("joulemark-test-" + unique_suffix())) {
    std::filesystem::create_directories(path_);
  }
  ~TestFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TestFolder(const TestFolder&) = delete;
  TestFolder& operator=(const TestFolder&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }

  void write(const Path& name, std::string_view content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::filesystem::remove(path_ / name);  // Replacing a file would make some disks flush it.
    replace_file(path_ / name, content);
  }

 private:
  Path path_;
};

/// NaN if it is unknown, which fails every comparison.
inline double joules_of(const Report& report) { return report.joules.value_or(Joules{NAN}).value; }

inline bool warns(const Report& report, std::string_view code) {
  return std::ranges::count(report.warnings, code, &Warning::code) > 0;
}

}  // namespace joulemark::detail
