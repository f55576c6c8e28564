#include "textio/json_file.h"

#include "base/json.h"
#include "base/text.h"
#include "joulemark/error.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline textio_folder {

std::string json_start(const Path& path) {
  size_of_log(path);
  const std::string start = LineReader(path).peek(8192);
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first < start.size() && contains("[{", start.substr(first, 1)) ? start.substr(first) : "";
}

void read_json(const Path& path, std::string_view what,
               const std::function<void(const nlohmann::json&)>& use) {
  const std::string file = in_quotes(path.native());
  const auto content = LineReader(path).rest(std::size_t{256} << 20U);
  if (!content) throw Error(file + " is larger than 256 MiB", "Split it");
  try {
    use(parse_json(*content));
  } catch (const nlohmann::json::exception& error) {
    throw Error(text("{} cannot be read as {}: {}", file, what, printable(reason_of(error))),
                "Use the file as it was written");
  }
}

}  // namespace joulemark::detail::inline textio_folder
