#pragma once

// A sample log is `log_magic` followed by frames:
//
//   u32 payload size | u32 CRC-32 of kind and payload | u8 kind | payload
//
// Integers are little-endian. Frames are only ever appended, and each stands alone, so every
// prefix of a log is a log. docs/format.md is the specification.

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace joulemark::detail::inline format_folder {

static_assert(std::endian::native == std::endian::little);

inline constexpr int format_version = 2;
inline constexpr std::string_view log_magic{"JOULEMK\x02", 8};
static_assert(log_magic.back() == format_version);
inline constexpr std::string_view log_name = "samples";

enum class FrameKind : std::uint8_t {
  header = 1,
  samples = 2,
  fault = 3,
  end = 4,
  close = 5,
  warning = 6
};

struct FramePrefix {
  std::uint32_t size;
  std::uint32_t checksum;
};
static_assert(sizeof(FramePrefix) == 8);

inline constexpr std::size_t largest_payload = std::size_t{16} << 20U;

/// The CRC-32 of zlib and PNG.
std::uint32_t checksum(std::string_view bytes);
void append_frame(std::string& log, FrameKind kind, std::string_view payload);

}  // namespace joulemark::detail::inline format_folder
