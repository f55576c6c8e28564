#include "format/request_codec.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace joulemark::detail::inline format_folder {
namespace {

/// The id and then the model follow it. What is unknown is -1.
struct RequestHead {
  std::int64_t start;
  std::int64_t first_token;
  std::int64_t end;
  std::int32_t input;
  std::int32_t output;
  std::int32_t cached;
  std::uint16_t state;
  std::uint16_t id_length;
};
static_assert(sizeof(RequestHead) == 40);

}  // namespace

std::string encode_request(const ServedRequest& request) {
  const std::string_view id = cut_to(request.id, longest_request_name);
  const RequestHead head{request.start.count(),
                         request.first_token.value_or(-1ns).count(),
                         request.end.count(),
                         static_cast<std::int32_t>(request.tokens.input.value_or(-1)),
                         static_cast<std::int32_t>(request.tokens.output.value_or(-1)),
                         static_cast<std::int32_t>(request.tokens.cached),
                         static_cast<std::uint16_t>(request.state),
                         static_cast<std::uint16_t>(id.size())};
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof head);
  return bytes.append(id).append(cut_to(request.model, longest_request_name));
}

std::optional<ServedRequest> decode_request(std::uint64_t key, std::string_view bytes) {
  RequestHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  bytes.remove_prefix(sizeof head);
  if (head.start < 0 || head.end < head.start || head.end > latest_time.count() ||
      head.id_length > bytes.size() || head.state > static_cast<int>(RequestState::cancelled))
    return std::nullopt;
  ServedRequest request{.key = key,
                        .state = static_cast<RequestState>(head.state),
                        .start = Nanos(head.start),
                        .end = Nanos(head.end),
                        .id = std::string(bytes.substr(0, head.id_length)),
                        .model = std::string(bytes.substr(head.id_length))};
  if (head.first_token >= 0)
    request.first_token = Nanos(std::clamp(head.first_token, head.start, head.end));
  if (head.input >= 0) request.tokens.input = head.input;
  if (head.output >= 0) request.tokens.output = head.output;
  request.tokens.cached = std::clamp(head.cached, 0, std::max(head.input, 0));
  return request;
}

}  // namespace joulemark::detail::inline format_folder
