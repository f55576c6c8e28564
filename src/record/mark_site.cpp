#include "record/mark_site.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <mutex>

#include "base/errors.h"
#include "base/text.h"
#include "mark/client.h"

namespace joulemark::detail::inline record_folder {
namespace {

/// The folders that the environment names, innermost first.
std::vector<std::string> inherited_folders() {
  const std::string inner = environment(mark::folder_variable).value_or("");
  if (inner.empty()) return {};
  std::vector<std::string> folders =
      split(environment(mark::outer_folders_variable).value_or(""), '\n');
  folders.insert(folders.begin(), inner);
  return folders;
}

void export_folders(const std::vector<std::string>& folders) {
  const auto set = [](const char* name, const std::string& value) {
    value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
  };
  set(mark::folder_variable, folders.empty() ? "" : folders.front());
  set(mark::outer_folders_variable,
      folders.empty() ? "" : join({folders.begin() + 1, folders.end()}, "\n"));
}

std::mutex environment_mutex;

}  // namespace

MarkSite::MarkSite(const Path& run, bool temporary) {
  if (run.empty()) return;
  const auto make = [&](const Path& parent) {
    failure_ = mkdir((parent / mark::folder_name).c_str(), 0777) == 0 ? 0 : errno;
    if (failure_ == 0) folder_ = parent;
    return failure_ == 0;
  };
  if (!make(run) || temporary || suits_mapping(run)) return;
  try {
    if (make(local_.emplace().path()))
      mirror_.emplace(folder_ / mark::folder_name, run / mark::folder_name);
  } catch (const Error&) {
    local_.reset();  // Marking into the run's own folder is better than not marking.
  }
  failure_ = 0;
}

std::vector<std::string> MarkSite::variables() const {
  if (folder_.empty()) return {};
  std::vector<std::string> variables{text("{}={}", mark::folder_variable, folder_.native())};
  if (const auto outer = inherited_folders(); !outer.empty()) {
    variables.push_back(text("{}={}", mark::outer_folders_variable, join(outer, "\n")));
  }
  return variables;
}

void MarkSite::flush() {
  if (mirror_) failure_ = mirror_->update();
}

std::optional<Warning> MarkSite::close() {
  if (!folder_.empty()) {
    const File sign(folder_ / mark::folder_name / mark::closed_name, O_WRONLY | O_CREAT);
  }
  flush();
  if (failure_ == 0) return std::nullopt;
  return Warning{"marks-lost",
                 text("Some marks could not be stored: {}. Record to a disk with more room.",
                      errno_text(failure_))};
}

OwnMarks::OwnMarks(Path folder) : folder_(std::move(folder)) {
  if (folder_.empty()) return;
  const std::lock_guard lock(environment_mutex);
  if (!mark::attach(folder_.c_str())) {
    throw Error("eight recorders are already running around this code", "Stop a Meter first");
  }
  std::vector<std::string> folders = inherited_folders();
  folders.insert(folders.begin(), folder_);
  export_folders(folders);
}

OwnMarks::~OwnMarks() {
  if (folder_.empty()) return;
  const std::lock_guard lock(environment_mutex);
  mark::detach(folder_.c_str());
  std::vector<std::string> folders = inherited_folders();
  std::erase(folders, folder_.native());
  export_folders(folders);
}

}  // namespace joulemark::detail::inline record_folder
