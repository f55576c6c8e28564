#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>

#include "base/file.h"

namespace joulemark::detail::inline textio_folder {

/// A file's first few thousand characters from its first bracket on. Empty if it is not JSON.
std::string json_start(const Path& path);

/// False for a pipe, which is left unread, since it can be read only once.
bool is_json_file(const Path& path);

/// Parses a file of up to 256 MiB, and calls `use` with it. If it is not JSON, or `use` asks for
/// what it lacks, throws an Error that says that it is not `what`.
void read_json(const Path& path, std::string_view what,
               const std::function<void(const nlohmann::json&)>& use);

}  // namespace joulemark::detail::inline textio_folder
