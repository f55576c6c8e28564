#include "format/frame.h"

#include <array>
#include <cstring>

namespace joulemark::detail {
namespace {

constexpr auto crc_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t remainder = byte;
    for (int bit = 0; bit < 8; ++bit) {
      remainder = (remainder >> 1U) ^ ((remainder & 1U) != 0 ? 0xEDB88320U : 0U);
    }
    table[byte] = remainder;
  }
  return table;
}();

}  // namespace

std::uint32_t checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc = crc_table[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU] ^ (crc >> 8U);
  }
  return ~crc;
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

}  // namespace joulemark::detail
