#include "import/chrome_trace.h"

#include <cmath>
#include <istream>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// The names of templated kernels run to thousands of bytes, and may differ only at their end.
std::string shortened(const std::string& name) {
  constexpr std::size_t longest = 400;
  if (name.size() <= longest) return name;
  return text("{}... #{:08x}", cut_to(name, longest), std::hash<std::string>{}(name) >> 32U);
}

class TextBuffer final : public std::streambuf {
 public:
  explicit TextBuffer(const Path& path) : lines_(path) {}

 private:
  int_type underflow() override {
    chunk_ = lines_.chunk();
    setg(chunk_.data(), chunk_.data(), chunk_.data() + chunk_.size());
    return chunk_.empty() ? traits_type::eof() : traits_type::to_int_type(chunk_.front());
  }

  LineReader lines_;
  std::string chunk_;
};

/// Follows nlohmann's SAX interface. Depth 1 is the file's object, and depth 3 an event.
class EventParser final : public nlohmann::json::json_sax_t {
 public:
  explicit EventParser(const std::function<void(ChromeEvent&)>& visit) : visit_(visit) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override {
    return number(static_cast<long double>(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return number(static_cast<long double>(value));
  }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return number(value);
  }

  bool string(string_t& value) override {
    if (depth_ == 4 && key_ == "filename") event_.file = value;
    const bool is_id =
        depth_ == 3 ? key_ == "id" : depth_ == 4 && (key_ == "local" || key_ == "global");
    if (is_id) event_.id = static_cast<std::int64_t>(std::hash<std::string>{}(value) >> 1U);
    if (depth_ != 3 || !in_events_) return true;
    if (key_ == "ts" || key_ == "dur") return number(parse_number(value).value_or(-1));
    if (key_ == "ph") event_.kind = value;
    if (key_ == "cat") event_.category = lower(value);
    if (key_ == "name") event_.name = shortened(value);
    if (key_ == "pid") event_.process = value;
    if (key_ == "tid") event_.thread = value;
    return true;
  }

  bool key(string_t& value) override {
    if (depth_ == 1) in_events_ = value == "traceEvents";
    key_ = value;
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ == 0) is_list_ = in_events_ = ++depth_ > 0;
    return ++depth_ > 0;
  }
  bool end_array() override { return --depth_ >= 0; }

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == 3) event_ = {};
    return true;
  }

  bool end_object() override {
    if (depth_-- == 3 && in_events_ && event_.start >= 0ns &&
        event_.start + event_.length <= latest_time)
      visit_(event_);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // The format lets a bare list go without its closing bracket.
    if (!is_list_ || depth_ != 2 || !contains(error.what(), "end of input"))
      problem = printable(reason_of(error));
    return false;
  }

  Nanos base{};
  std::string problem;

 private:
  bool number(long double value) {
    const auto most = static_cast<long double>(latest_time.count());
    if (value < 0 || value > most) return true;
    const auto whole = static_cast<std::int64_t>(value);
    if (depth_ == 1 && key_ == "baseTimeNanoseconds") base = Nanos(whole);
    if (depth_ == 4 && (key_ == "correlation" || key_ == "local" || key_ == "global"))
      event_.id = whole;
    if (depth_ == 4 && key_ == "device") event_.device = whole;
    if (depth_ == 4 && key_ == "line") event_.line = static_cast<int>(whole);
    if (depth_ != 3) return true;
    const Nanos time(std::llround(std::min(value * 1000, most + 1)));
    if (key_ == "ts") event_.start = time;
    if (key_ == "dur") event_.length = time;
    if (key_ == "id") event_.id = whole;
    if (key_ == "pid") event_.process = std::to_string(whole);
    if (key_ == "tid") event_.thread = std::to_string(whole);
    return true;
  }

  const std::function<void(ChromeEvent&)>& visit_;
  std::int64_t depth_ = 0;
  bool in_events_ = false;
  bool is_list_ = false;
  std::string key_;
  ChromeEvent event_;
};

}  // namespace

Nanos read_chrome_trace(const Path& path, const std::function<void(ChromeEvent&)>& visit) {
  TextBuffer buffer(path);
  std::istream stream(&buffer);
  EventParser parser(visit);
  nlohmann::json::sax_parse(stream, &parser);
  if (parser.problem.empty()) return parser.base;
  throw Error(
      text("{} cannot be read as a profiler trace: {}", in_quotes(path.native()), parser.problem),
      "Use the file as the profiler wrote it");
}

}  // namespace joulemark::detail::inline import_folder
