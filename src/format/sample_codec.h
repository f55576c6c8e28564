#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/recording.h"

namespace joulemark::detail::inline format_folder {

/// The payload of a samples frame: times and values as differences, in variable-length integers.
std::string encode_samples(std::span<const Sample> samples);

/// Replaces `samples`. False if the payload is malformed or names a channel that does not exist.
bool decode_samples(std::string_view payload, std::size_t channel_count,
                    std::vector<Sample>& samples);

}  // namespace joulemark::detail::inline format_folder
