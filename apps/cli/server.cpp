#include "base/json.h"
#include "commands.h"
#include "python_program.h"

namespace joulemark::cli {

int server_command(const Arguments& arguments) {
  become_python_program(
      "_server.program", "server",
      detail::dump({{"address", listen_address(arguments.option("listen").value_or("9878"))},
                    {"database", detail::or_null(arguments.option("database"))},
                    {"token_file", detail::or_null(arguments.option("token-file"))}}));
}

}  // namespace joulemark::cli
