#include "import/trace_events.h"

#include <cmath>
#include <istream>

#include "base/json.h"
#include "base/text.h"
#include "joulemark/error.h"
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
class EventCollector final : public nlohmann::json::json_sax_t {
 public:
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
    if (depth_ != 3 || !in_events_) return true;
    if (key_ == "ph") raw_.kind = value;
    if (key_ == "cat") raw_.category = lower(value);
    if (key_ == "name") raw_.name = shortened(value);
    if (key_ == "pid") raw_.process = value;
    if (key_ == "tid") raw_.thread = value;
    return true;
  }

  bool key(string_t& value) override {
    if (depth_ == 1) in_events_ = value == "traceEvents";
    key_ = value;
    return true;
  }

  bool start_array(std::size_t /*size*/) override { return ++depth_ > 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == 3) raw_ = {};
    return true;
  }
  bool end_object() override {
    if (depth_-- == 3 && in_events_) keep();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    problem = printable(reason_of(error));
    return false;
  }

  TraceEvents events;
  Nanos base{};
  std::string problem;

 private:
  struct Raw {
    std::string kind, category, name, process, thread;
    long double start = -1;  ///< In microseconds.
    long double length = 0;
    std::int64_t id = -1;
    std::int64_t device = -1;
  };

  bool number(long double value) {
    if (value < 0 || value > static_cast<long double>(latest_time.count())) return true;
    const auto whole = static_cast<std::int64_t>(value);
    if (depth_ == 1 && key_ == "baseTimeNanoseconds") base = Nanos(whole);
    if (depth_ == 4 && key_ == "correlation") raw_.id = whole;
    if (depth_ == 4 && key_ == "device") raw_.device = whole;
    if (depth_ != 3) return true;
    if (key_ == "ts") raw_.start = value;
    if (key_ == "dur") raw_.length = value;
    if (key_ == "id") raw_.id = whole;
    if (key_ == "pid") raw_.process = std::to_string(whole);
    if (key_ == "tid") raw_.thread = std::to_string(whole);
    return true;
  }

  /// Traces from before 2022 say "Kernel", "Runtime" and "Operator".
  std::vector<TraceEvents::Event>* list_for() {
    const std::string& category = raw_.category;
    if (category == "fwdbwd" || category == "forward_backward")
      return raw_.kind == "s" ? &events.flow_starts : &events.flow_ends;
    if (raw_.kind != "X") return nullptr;
    if (category == "kernel") return &events.kernels;
    if (category.ends_with("runtime") || category.ends_with("_driver")) return &events.launches;
    if (raw_.name.starts_with("autograd::engine::evaluate_function")) return &events.backward_nodes;
    return raw_.name.starts_with("nn.Module: ") ? &events.modules : nullptr;
  }

  void keep() {
    auto* list = list_for();
    if (list == nullptr || raw_.start < 0 ||
        (raw_.start + raw_.length) * 1000 > static_cast<long double>(latest_time.count()))
      return;
    if (list == &events.modules) raw_.name.erase(0, std::string_view("nn.Module: ").size());
    if (list != &events.modules && list != &events.kernels) raw_.name.clear();
    const auto [name, added] = names_.try_emplace(raw_.name, events.names.size());
    if (added) events.names.push_back(raw_.name);
    const Nanos start(std::llround(raw_.start * 1000));
    const auto thread =
        threads_.try_emplace({raw_.process, raw_.thread}, threads_.size()).first->second;
    list->push_back({start, start + Nanos(std::llround(raw_.length * 1000)), thread, name->second,
                     raw_.id, raw_.device});
  }

  std::int64_t depth_ = 0;
  bool in_events_ = false;
  std::string key_;
  Raw raw_;
  std::unordered_map<std::string, std::uint32_t> names_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> threads_;
};

}  // namespace

TraceEvents read_trace_events(const Path& path) {
  TextBuffer buffer(path);
  std::istream stream(&buffer);
  EventCollector collector;
  if (!nlohmann::json::sax_parse(stream, &collector)) {
    throw Error(text("{} cannot be read as a profiler trace: {}", in_quotes(path.native()),
                     collector.problem),
                "Use the file as export_chrome_trace wrote it");
  }
  TraceEvents& events = collector.events;
  for (auto* list : {&events.kernels, &events.launches, &events.modules, &events.backward_nodes,
                     &events.flow_starts, &events.flow_ends}) {
    for (TraceEvents::Event& event : *list) {
      event.start = std::min(event.start + collector.base, latest_time);
      event.end = std::min(event.end + collector.base, latest_time);
    }
    std::ranges::sort(*list, {}, [](const TraceEvents::Event& event) {
      return std::pair(event.start, -event.end);
    });
  }
  return std::move(events);
}

}  // namespace joulemark::detail::inline import_folder
