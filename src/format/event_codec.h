#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/recording.h"

// The JSON payloads of a sample log. A decoder returns nothing for a malformed payload.
namespace joulemark::detail::inline format_folder {

std::string encode(const Header& header);
std::string encode(const Fault& fault);
std::string encode(const Ending& ending);
std::string encode(const Warning& warning);

std::optional<Header> decode_header(std::string_view payload);
std::optional<Fault> decode_fault(std::string_view payload, std::size_t channel_count);
std::optional<Ending> decode_ending(std::string_view payload);

std::optional<Warning> decode_warning(std::string_view payload);

}  // namespace joulemark::detail::inline format_folder
