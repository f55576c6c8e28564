// The input is all that a client sends to joulemarkd.

#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "base/text.h"
#include "wire/line_socket.h"
#include "wire/protocol.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace joulemark::detail;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
  LineSocket server{File(ends[0])};
  write_fully(File(ends[1]).descriptor(), {data, size});
  while (const auto line = server.read_line(longest_request, now() + 1s)) {
    const auto request = parse_request(*line);
    if (request && (contains(request->gpu, "/") || request->amount < 0 ||
                    parse_request(encode(*request)) != request))
      std::abort();
  }
  return 0;
}
