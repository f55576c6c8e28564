#pragma once

#include <sys/types.h>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline stacks_folder {

/// The folder of this program.
Path own_folder();
/// The program of that name beside this one, as pip installs it, or else on the PATH.
std::optional<Path> find_tool(const std::string& name);

/// `arguments` has spaces between them.
std::vector<std::string> command_line(const Path& program, const std::string& arguments);

/// Of all of its threads; zero if it is gone.
Nanos cpu_time_of(pid_t process);

/// A file in memory. Throws SystemError.
File memory_file();
/// By which this process can open it anew.
Path path_of(const File& file);

/// Another project's program, which runs unseen beside the measured command. No signal from the
/// terminal reaches it, and it ends with the thread that started it, or with this object.
class Tool {
 public:
  /// `variables` are NAME=VALUE. An `input` or `output` of -1 is /dev/null. Throws SystemError.
  Tool(std::vector<std::string> command, std::vector<std::string> variables, int input, int output);
  ~Tool();
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;

  [[nodiscard]] pid_t id() const { return id_; }
  /// Asks it to finish.
  void interrupt();
  /// Waits at most that long. Returns whether it has ended.
  bool await_end(Nanos patience = 0ns);
  /// The start of what it has written to standard error.
  [[nodiscard]] const std::string& messages() const { return messages_; }
  [[nodiscard]] Nanos cpu_time() const { return errors_ ? cpu_time_of(id_) : 0ns; }

 private:
  pid_t id_ = 0;
  /// Others may reap it, so this pipe tells whether its id is still its own.
  File errors_;
  std::string messages_;
};

}  // namespace joulemark::detail::inline stacks_folder
