#include "format/frame.h"

#include <zlib.h>

#include <cstring>

namespace joulemark::detail::inline format_folder {

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void append_frame(std::string& log, FrameKind kind, std::string_view payload) {
  const std::size_t start = log.size();
  log.append(sizeof(FramePrefix), '\0');
  log += static_cast<char>(kind);
  log += payload;
  const FramePrefix prefix{static_cast<std::uint32_t>(payload.size()),
                           checksum(std::string_view(log).substr(start + sizeof(FramePrefix)))};
  std::memcpy(&log[start], &prefix, sizeof prefix);
}

}  // namespace joulemark::detail::inline format_folder
