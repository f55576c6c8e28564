#include "textio/json_file.h"

#include "base/json.h"
#include "base/text.h"
#include "joulemark/error.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline textio_folder {

namespace {

struct Shape {
  std::size_t memory = 0;  ///< Roughly what its values take once parsed, without their text.
  int depth = 0;
};

Shape shape_of(std::string_view content) {
  Shape shape;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < content.size(); ++i) {
    const char c = content[i];
    if (c == '"') {
      in_string = !in_string;
      shape.memory += 24;
    }
    if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      shape.depth = std::max(shape.depth, ++depth);
      shape.memory += 80;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == ',') {
      shape.memory += 64;
    }
  }
  return shape;
}

}  // namespace

std::string json_start(const Path& path) {
  size_of_log(path);
  const std::string start = LineReader(path).peek(8192);
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first < start.size() && contains("[{", start.substr(first, 1)) ? start.substr(first) : "";
}

bool is_json_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && !json_start(path).empty();
}

void read_json(const Path& path, std::string_view what,
               const std::function<void(const nlohmann::json&)>& use) {
  const std::string file = in_quotes(path.native());
  const auto content = LineReader(path).rest(std::size_t{256} << 20U);
  if (!content) throw Error(file + " is larger than 256 MiB", "Split it");
  // Running out of memory while parsing would abort, since freeing the values takes more.
  const Shape shape = shape_of(*content);
  if (shape.memory > std::size_t{1200} << 20U)
    throw Error(file + " has too many values: they would take over 1,200 MiB", "Split it");
  const bool large = content->size() > std::size_t{1} << 20U;
  if (large && shape.depth > deepest_json) {
    throw Error(text("{} is nested over {} deep", file, deepest_json),
                "Use the file as it was written");
  }
  try {
    // The parser that drops what is too deep takes quadratic time on a long list.
    use(large ? nlohmann::json::parse(*content) : parse_json(*content));
  } catch (const nlohmann::json::exception& error) {
    throw Error(text("{} cannot be read as {}: {}", file, what, printable(reason_of(error))),
                "Use the file as it was written");
  }
}

}  // namespace joulemark::detail::inline textio_folder
