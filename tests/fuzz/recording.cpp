// The input is a sample log, a mark file, a file of stacks and a manifest.

#include <cstring>

#include "format/frame.h"
#include "support.h"

namespace joulemark::detail {
namespace {

/// Without this, nearly every change would be stopped at its frame's checksum.
std::string with_checksums_mended(std::string log) {
  for (std::size_t at = log_magic.size(); at + sizeof(FramePrefix) < log.size();) {
    FramePrefix prefix{};
    std::memcpy(&prefix, &log[at], sizeof prefix);
    const std::string_view body =
        std::string_view(log).substr(at + sizeof prefix, prefix.size + std::size_t{1});
    prefix.checksum = checksum(body);
    std::memcpy(&log[at], &prefix, sizeof prefix);
    at += sizeof prefix + body.size();
  }
  return log;
}

}  // namespace
}  // namespace joulemark::detail

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace joulemark::detail;
  std::string_view input(data, size);
  const Path folder = fuzz::fresh_folder();
  fuzz::write(folder / "run-1" / log_name,
              with_checksums_mended(std::string(fuzz::next_part(input))));
  fuzz::write(folder / "run-1/marks/1-1", fuzz::next_part(input));
  fuzz::write(folder / "run-1/stacks", fuzz::next_part(input));
  fuzz::write(folder / "manifest.json", input);
  fuzz::exercise(folder, {});
  return 0;
}
