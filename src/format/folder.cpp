#include "format/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "format/frame.h"
#include "format/log_reader.h"

namespace joulemark::detail::inline format_folder {
namespace {

constexpr std::string_view manifest_name = "manifest.json";
constexpr std::string_view draft_prefix = ".manifest-";
constexpr std::string_view run_prefix = "run-";

struct Manifest {
  double version = 0;
  std::string job;
};

std::optional<Manifest> read_manifest(const Path& folder) {
  try {
    const auto json = parse_json(read_file(folder / manifest_name, 65536).value_or(""));
    if (json.at("format") != "joulemark") return std::nullopt;
    return Manifest{.version = json.at("version"), .job = json.at("job")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

SystemError folder_failure(int code, const Path& folder) {
  return {code, text("cannot record into {}", in_quotes(folder.native())),
          "Choose a folder that you can write to, on a disk with space"};
}

/// Returns 0 or an errno, which is EEXIST if another recorder was first.
int publish_manifest(const Path& folder, const std::string& job) {
  const Path draft = folder / (std::string(draft_prefix) + unique_suffix());
  const Path target = folder / manifest_name;
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return errno;
  const Json manifest{{"format", "joulemark"}, {"version", format_version}, {"job", job}};
  int code = write_fully(file.descriptor(), dump(manifest) + "\n");
  if (code == 0 &&
      renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_NOREPLACE) != 0) {
    // NFS lacks that flag, but a hard link is just as atomic and exclusive.
    code = link(draft.c_str(), target.c_str()) == 0 ? 0 : errno;
  }
  unlink(draft.c_str());
  return code;
}

bool holds_files(const Path& folder) {
  return std::ranges::any_of(list_folder(folder), [](const Path& entry) {
    return !entry.filename().native().starts_with(draft_prefix);
  });
}

}  // namespace

RecordingFolder::RecordingFolder(const Path& path, const std::string& job,
                                 const std::optional<Seat>& seat)
    : job_(job) {
  std::error_code error;
  path_ = std::filesystem::absolute(path, error);
  if (!error) made_folder_ = std::filesystem::create_directories(path_, error);
  if (error) throw folder_failure(error.value(), path);
  const auto taken = [&] {
    return Error(text("{} already holds the recording of another run, which is never overwritten",
                      in_quotes(path.native())),
                 "Choose a new folder; runs that belong together can share one by giving the same "
                 "--job ID from the start");
  };
  const int code = holds_files(path_) ? EEXIST : publish_manifest(path_, job);
  if (code != 0 && code != EEXIST) throw folder_failure(code, path);
  if (code == EEXIST) {
    const auto manifest = read_manifest(path_);
    if (!manifest) {
      throw Error(text("{} already holds other files", in_quotes(path.native())),
                  "Choose a new or empty folder for the recording");
    }
    if (job.empty() || manifest->job != job || manifest->version > format_version) throw taken();
  }
  if (!seat) return;
  const std::string attempt = text(".rank-{}@", seat->attempt);
  const std::string launch = text("{}{}@", attempt, seat->launch);
  const auto of_another = [&](const Path& claim) {
    return !claim.filename().native().starts_with(launch);
  };
  if (std::ranges::any_of(list_folder(path_, attempt), of_another)) throw taken();
  if (!File(path_ / (launch + seat->rank), O_WRONLY | O_CREAT | O_EXCL)) {
    if (errno == EEXIST) throw taken();
    throw folder_failure(errno, path);
  }
  seat_ = path_ / (launch + seat->rank);
}

Path RecordingFolder::add_run() {
  Path run = path_ / (std::string(run_prefix) + unique_suffix());
  if (mkdir(run.c_str(), 0777) != 0) throw folder_failure(errno, path_);
  runs_.push_back(run);
  // Another rank, which failed to launch, may just have taken the manifest back.
  if (!path_exists(path_ / manifest_name)) publish_manifest(path_, job_);
  return run;
}

void RecordingFolder::discard() {
  std::error_code ignored;
  for (const Path& run : std::exchange(runs_, {})) std::filesystem::remove_all(run, ignored);
  if (!seat_.empty()) std::filesystem::remove(std::exchange(seat_, {}), ignored);
  if (!list_folder(path_, run_prefix).empty() || !list_folder(path_, ".rank-").empty()) return;
  std::filesystem::remove(path_ / manifest_name, ignored);
  if (made_folder_ && job_.empty()) rmdir(path_.c_str());
}

bool is_part_of_recording(const Path& file) {
  std::error_code ignored;
  const Path path = std::filesystem::weakly_canonical(file, ignored);
  const Path folder = path.parent_path();
  if (path.filename() == manifest_name) return read_manifest(folder).has_value();
  return folder.filename().native().starts_with(run_prefix) && read_manifest(folder.parent_path());
}

Recording open_folder(const Path& path) {
  open_for_reading(path);  // Names the cause if the folder is off limits.
  const auto manifest = read_manifest(path);
  if (manifest) check_format_version(path, manifest->version);
  const bool single = path_exists(path / log_name);
  const std::vector<Path> runs = single ? std::vector{path} : list_folder(path, run_prefix);
  const auto has_log = [](const Path& run) { return path_exists(run / log_name); };
  if (!manifest && std::ranges::none_of(runs, has_log)) {
    throw Error(text("{} is a folder, but not a joulemark recording", in_quotes(path.native())),
                "Name a folder that `joulemark run -o` made, or another tool's log");
  }

  Recording recording;
  const auto damaged = [&](const Path& where, std::string_view what) {
    recording.damage.push_back(
        {"recording-damaged", text("{} {}.", in_quotes(where.native()), what)});
  };
  if (!manifest && !single) damaged(path / manifest_name, "is unreadable; the samples were used");
  if (runs.empty()) damaged(path, "holds no run");
  for (const Path& folder : runs) {
    if (auto run = has_log(folder) ? open_log(folder / log_name) : nullptr) {
      recording.runs.push_back(std::move(run));
    } else {
      damaged(folder / log_name, "has no intact header, so that run was dropped");
    }
  }
  return recording;
}

}  // namespace joulemark::detail::inline format_folder
