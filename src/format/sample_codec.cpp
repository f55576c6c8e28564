#include "format/sample_codec.h"

namespace joulemark::detail::inline format_folder {
namespace {

// A sample starts with a tag: its channel, then one bit for "a time follows", then its form.
enum Form : std::uint8_t { changed = 0, repeated = 1, failed = 2, lost = 3 };
constexpr std::uint64_t form_mask = 3;
constexpr std::uint64_t has_time = 4;
constexpr unsigned channel_shift = 3;

void put_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

bool take_varint(std::string_view& in, std::uint64_t& number) {
  number = 0;
  for (unsigned shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(in.front());
    in.remove_prefix(1);
    number |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/// Differences are taken modulo 2^64, then folded so that small negative ones stay short.
void put_difference(std::string& out, std::uint64_t& previous, std::uint64_t next) {
  const std::uint64_t difference = next - previous;
  put_varint(out, (difference << 1U) ^ (0 - (difference >> 63U)));
  previous = next;
}

bool take_difference(std::string_view& in, std::uint64_t& value) {
  std::uint64_t folded = 0;
  if (!take_varint(in, folded)) return false;
  value += (folded >> 1U) ^ (0 - (folded & 1U));
  return true;
}

}  // namespace

std::string encode_samples(std::span<const Sample> samples) {
  std::string out;
  std::uint64_t time = 0;
  std::vector<std::uint64_t> values;
  for (const Sample& sample : samples) {
    if (sample.channel >= values.size()) values.resize(sample.channel + 1);
    std::uint64_t& previous = values[sample.channel];
    const auto value = static_cast<std::uint64_t>(sample.value);
    Form form = value == previous ? repeated : changed;
    if (sample.outcome != Outcome::ok) form = sample.outcome == Outcome::failed ? failed : lost;
    const bool later = static_cast<std::uint64_t>(sample.time.count()) != time;
    put_varint(out, std::uint64_t{sample.channel} << channel_shift | (later ? has_time : 0) | form);
    if (later) put_difference(out, time, sample.time.count());
    if (form == changed) put_difference(out, previous, value);
  }
  return out;
}

bool decode_samples(std::string_view payload, std::size_t channel_count,
                    std::vector<Sample>& samples) {
  samples.clear();
  std::uint64_t time = 0;
  std::vector<std::uint64_t> values(channel_count);
  while (!payload.empty()) {
    std::uint64_t tag = 0;
    if (!take_varint(payload, tag) || tag >> channel_shift >= channel_count) return false;
    if ((tag & has_time) != 0 && !take_difference(payload, time)) return false;
    if (time > static_cast<std::uint64_t>(latest_time.count())) return false;
    Sample sample{.time = Nanos(time), .channel = static_cast<std::uint32_t>(tag >> channel_shift)};
    const std::uint64_t form = tag & form_mask;
    if (form == changed && !take_difference(payload, values[sample.channel])) return false;
    if (form == changed || form == repeated) {
      sample.value = static_cast<std::int64_t>(values[sample.channel]);
    } else {
      sample.outcome = form == failed ? Outcome::failed : Outcome::lost;
    }
    samples.push_back(sample);
  }
  return true;
}

}  // namespace joulemark::detail::inline format_folder
