#include "meter/live_request.h"

#include <unistd.h>
#include <atomic>

#include "base/text.h"
#include "format/request_codec.h"
#include "mark/client.h"

namespace joulemark::detail::inline meter_folder {

LiveRequest::LiveRequest(std::string id, std::string model, const RequestTokens& tokens)
    : request_{.start = now(), .tokens = tokens, .id = std::move(id), .model = std::move(model)} {
  static std::atomic<std::uint64_t> count;
  request_.end = request_.start;
  request_.tokens.output.reset();
  request_.key = mark::key_of(text("{} {} {}", getpid(), request_.start.count(), count++));
  store();
}

void LiveRequest::store() const {
  if (mark::ticket() != 0) mark::note_request(request_.key, encode_request(request_));
}

void LiveRequest::first_token() {
  if (request_.first_token || request_.state != RequestState::unfinished) return;
  request_.first_token = request_.end = now();
  store();
}

void LiveRequest::end(RequestState state, std::string id, std::string model,
                      const RequestTokens& tokens) {
  request_.end = now();
  request_.state = state;
  request_.tokens = tokens;
  request_.id = std::move(id);
  request_.model = std::move(model);
  store();
}

}  // namespace joulemark::detail::inline meter_folder
