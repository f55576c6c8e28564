#include "meter/window_log_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "report/csv_row.h"

namespace joulemark::detail::inline meter_folder {

WindowLogWriter::WindowLogWriter(const Path& path, const std::vector<Device>& devices)
    : path_(path), file_(path, O_WRONLY | O_CREAT | O_APPEND) {
  if (!file_) {
    const int code = errno;
    throw SystemError(code, text("cannot write {}", in_quotes(path.native())),
                      "Name a file in a writable folder");
  }
  if (lseek(file_.descriptor(), 0, SEEK_END) > 0) {
    throw Error(
        text("{} already has content, which is never overwritten", in_quotes(path.native())),
        "Choose a new name for the window log");
  }
  std::string header = "start_time,window_name,elapsed_time";
  for (const Device& device : devices) {
    if (const auto index = number_after(device.info.id, "gpu:")) {
      gpus_.push_back(device.info.id);
      header += text(",gpu{}_energy", *index);
    }
  }
  error_ = write_fully(file_.descriptor(), header + "\n");
}

void WindowLogWriter::write(const std::string& name, Nanos start, Nanos length,
                            const WindowResult& result) {
  CsvRow row;
  row << text("{}.{:09}", start / 1s, (start % 1s).count()) << name << Seconds(length);
  for (const std::string& id : gpus_) {
    const auto entry = result.devices.find(id);
    row << (entry == result.devices.end() ? std::nullopt : entry->second);
  }
  const std::lock_guard lock(mutex_);
  if (error_ == 0) error_ = write_fully(file_.descriptor(), row.finish({}, {}));
}

std::optional<Warning> WindowLogWriter::failure() {
  const std::lock_guard lock(mutex_);
  if (error_ == 0) return std::nullopt;
  return Warning{"recording-failed", text("The window log {} stops early: {}.",
                                          in_quotes(path_.native()), errno_text(error_))};
}

}  // namespace joulemark::detail::inline meter_folder
