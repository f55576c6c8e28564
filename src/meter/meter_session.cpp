#include "meter/meter_session.h"

#include <numeric>

#include <thread>
#include "base/text.h"
#include "mark/client.h"

namespace joulemark::detail::inline meter_folder {
namespace {

std::vector<std::string> ids_of(const WindowRecord& record, const std::vector<DeviceInfo>& all) {
  std::vector<std::string> ids;
  for (const std::size_t index : record.devices) ids.push_back(all[index].id);
  return ids;
}

/// Keeps those of a window's devices that a list selects, and returns their ids.
std::string keep_selected(WindowRecord& record, const std::string& list,
                          const std::vector<DeviceInfo>& all) {
  const std::vector<std::string> selectors = parse_selectors(list);
  if (unmatched(selectors, all)) {
    throw Error(text("this Meter does not measure {}", in_quotes(list)),
                record.devices.empty() ? "See `joulemark doctor`"
                                       : "Choose from " + join(ids_of(record, all), ", "));
  }
  std::erase_if(record.devices, [&](std::size_t index) { return !selects(selectors, all[index]); });
  record.named_devices = !selectors.empty();
  record.wants_gpus = Wanted{selectors}.includes_gpus();
  return record.named_devices ? join(ids_of(record, all), ",") : "";
}

}  // namespace

void LiveWindow::close(bool cancelled) {
  if (!run_->process_.inherited()) run_->close(record_, cancelled);
}

void LiveWindow::add_work(std::string_view unit, double amount) const {
  if (!record_->open()) {
    throw Error(text("the window {} has ended", in_quotes(record_->name)),
                "Add its work while it is open");
  }
  mark::add_work(mark::Name::of(unit), amount, mark::key_of(record_->name), record_->task);
}

Seconds LiveWindow::seconds() const {
  if (!record_->open()) return record_->end.load() - record_->start;
  run_->process_.check();
  throw Error(text("the window {} is still open", in_quotes(record_->name)),
              "Read it after it has ended");
}

WindowResult LiveWindow::result() const {
  std::ignore = seconds();
  WindowBook& book = run_->session_->windows();
  if (run_->process_.inherited()) {
    if (record_->figures) return book.spelled_out(*record_, *record_->figures);
    run_->process_.check();
  }
  if (!book.has_result(*record_)) {
    if (!record_->named_devices) run_->await_processes();
    run_->await(record_->end);
  }
  return book.result(*record_);
}

const WindowResult& LiveWindow::kept_result() const {
  WindowResult found = result();
  std::call_once(keeping_, [&] { kept_ = std::make_unique<WindowResult>(std::move(found)); });
  return *kept_;
}

std::optional<Joules> LiveWindow::joules() const {
  std::ignore = result();
  return run_->session_->windows().joules(*record_);
}

MeterSession::MeterSession(Selection selection, const Settings& settings,
                           std::shared_ptr<Storage> storage, std::shared_ptr<WindowLogWriter> log,
                           std::size_t kept_bytes)
    : log_(std::move(log)) {
  Session::Options options{
      .storage = std::move(storage), .has_windows = true, .kept_bytes = kept_bytes};
  if (log_) options.regularly = [this] { log_until(now() - 3s); };
  session_ = std::make_unique<Session>(std::move(selection), settings, std::move(options));
  marks_.emplace(session_->marks().folder());
}

bool MeterSession::has_devices(const std::string& list) const {
  return !unmatched(parse_selectors(list), session_->header().devices);
}

std::shared_ptr<LiveWindow> MeterSession::open(const std::string& name, const std::string& devices,
                                               std::uint64_t task, bool marked) {
  if (name.empty()) throw Error("the window's name is empty", "Give it a name");
  auto record = std::make_shared<WindowRecord>();
  record->name = name;
  record->marked = marked;
  record->thread =
      static_cast<std::uint32_t>(std::hash<std::thread::id>()(std::this_thread::get_id()));
  record->task = task;
  const std::vector<DeviceInfo>& all = session_->header().devices;
  record->devices.resize(all.size());
  std::iota(record->devices.begin(), record->devices.end(), 0);
  const std::string ids = devices.empty() ? std::string() : keep_selected(*record, devices, all);
  auto window = std::make_shared<LiveWindow>(shared_from_this(), record);

  const std::lock_guard lock(mutex_);
  if (stopped_) throw not_running();
  record->start =
      marked ? Nanos(mark::stamp(mark::Kind::begin, mark::Name::of(name), task)) : now();
  if (marked && !ids.empty()) mark::stamp_at(mark::Kind::devices, mark::Name::of(ids), 0, task);
  session_->windows().open(record);
  return window;
}

void MeterSession::close(const std::shared_ptr<WindowRecord>& record, bool cancelled) {
  const std::lock_guard lock(mutex_);
  if (!record->open()) return;
  const std::uint64_t key = mark::key_of(record->name);
  if (cancelled && record->marked) mark::cancel(key, record->start.count(), record->task);
  session_->windows().close(*record,
                            cancelled || !record->marked
                                ? now()
                                : Nanos(mark::stamp(mark::Kind::end, {key}, record->task)),
                            cancelled);
  if (log_ && !cancelled) unlogged_.push_back(record);
}

void MeterSession::await(Nanos time) {
  const std::shared_lock lock(session_mutex_);
  session_->await(time);
}

void MeterSession::await_processes() {
  const Header& header = session_->header();
  const Nanos known = header.begin + 1020ms;
  const auto told = [](const DeviceInfo& gpu) { return gpu.if_used && gpu.share_error.empty(); };
  if (knows_processes_ || header.scopes.empty() || std::ranges::count_if(header.devices, told) < 2)
    return;
  std::this_thread::sleep_for(known - now());
  const std::shared_lock lock(session_mutex_);
  session_->read_now();
  knows_processes_ = true;
}

void MeterSession::log_until(Nanos time) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (unlogged_.empty() || unlogged_.front()->end.load() > time) return;
    const auto record = std::move(unlogged_.front());
    unlogged_.pop_front();
    lock.unlock();
    const Header& header = session_->header();
    log_->write(record->name, record->start - header.begin + header.wall_begin,
                record->end.load() - record->start, session_->windows().result(*record));
  }
}

std::map<std::string, std::optional<Watts>> MeterSession::power() {
  {
    const std::shared_lock lock(session_mutex_);
    session_->await(session_->header().begin + 1ns);  // Only just after the start does this wait.
    session_->read_now();
  }
  return session_->windows().power(now());
}

TalliedRun MeterSession::snapshot() {
  await(now());
  const std::shared_lock lock(session_mutex_);
  return session_->recorded_snapshot();
}

TalliedRun MeterSession::glance() {
  const std::shared_lock lock(session_mutex_);
  session_->read_now();
  return session_->snapshot();
}

TalliedRun MeterSession::stop() {
  std::unique_lock windows(mutex_);
  stopped_ = true;
  windows.unlock();
  for (const auto& record : session_->windows().still_open()) close(record, false);
  marks_.reset();
  const std::unique_lock lock(session_mutex_);
  session_->stop();
  log_until(latest_time);
  if (log_) session_->warn(log_->failure());
  return session_->snapshot();
}

}  // namespace joulemark::detail::inline meter_folder
