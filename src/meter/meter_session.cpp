#include "meter/meter_session.h"

#include "base/text.h"
#include "mark/client.h"

namespace joulemark::detail::inline meter_folder {

void LiveWindow::close(bool cancelled) {
  if (!run_->process_.inherited()) run_->close(record_, cancelled);
}

void LiveWindow::add_work(std::string_view unit, double amount) const {
  if (!record_->open()) {
    throw Error(text("the window {} has ended", in_quotes(record_->name)),
                "Add its work while it is open");
  }
  mark::add_work(mark::Name::of(unit), amount, mark::key_of(record_->name), task_);
}

Seconds LiveWindow::seconds() const {
  if (!record_->open()) return record_->end.load() - record_->start;
  run_->process_.check();
  throw Error(text("the window {} is still open", in_quotes(record_->name)),
              "Read it after it has ended");
}

const WindowResult& LiveWindow::result() const {
  std::ignore = seconds();
  if (run_->process_.inherited()) {
    if (record_->result) return *record_->result;
    run_->process_.check();
  }
  if (!run_->session_->windows().has_result(*record_)) run_->await(record_->end);
  return run_->session_->windows().result(*record_);
}

std::optional<Joules> LiveWindow::joules() const {
  const WindowResult& found = result();
  return record_->gapped ? std::nullopt : sum_of_devices(found);
}

MeterSession::MeterSession(Selection selection, const Settings& settings,
                           std::shared_ptr<Storage> storage, std::shared_ptr<WindowLogWriter> log)
    : log_(std::move(log)) {
  session_ = std::make_unique<Session>(
      std::move(selection), settings,
      Session::Options{.storage = std::move(storage), .has_windows = true, .regularly = [this] {
                         log_until(now() - 3s);
                       }});
  marks_.emplace(session_->marks().folder());
}

bool MeterSession::has_devices(const std::string& list) const {
  return !unmatched(parse_selectors(list), session_->header().devices);
}

std::shared_ptr<LiveWindow> MeterSession::open(const std::string& name, const std::string& devices,
                                               std::uint64_t task, bool marked) {
  if (name.empty()) throw Error("the window's name is empty", "Give it a name");
  const std::vector<DeviceInfo>& all = session_->header().devices;
  const std::vector<std::string> selectors = parse_selectors(devices);
  if (unmatched(selectors, all)) {
    std::vector<std::string> ids;
    for (const DeviceInfo& device : all) ids.push_back(device.id);
    throw Error(text("this Meter does not measure {}", in_quotes(devices)),
                ids.empty() ? "See `joulemark doctor`" : "Choose from " + join(ids, ", "));
  }
  auto record = std::make_shared<WindowRecord>();
  record->name = name;
  record->marked = marked;
  record->devices.reserve(all.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (selects(selectors, all[index])) record->devices.push_back(index);
  }
  auto window = std::make_shared<LiveWindow>(shared_from_this(), record, task);
  const std::lock_guard lock(mutex_);
  if (stopped_) throw Error("this Meter is not running", "Call start() first");
  record->start =
      marked ? Nanos(mark::stamp(mark::Kind::begin, mark::Name::of(name), task)) : now();
  session_->windows().open(record);
  open_.emplace(std::move(record), task);
  return window;
}

void MeterSession::close(const std::shared_ptr<WindowRecord>& record, bool cancelled) {
  const std::lock_guard lock(mutex_);
  const auto entry = open_.extract(record);
  if (!entry) return;
  const std::uint64_t key = mark::key_of(record->name);
  if (cancelled && record->marked) mark::cancel(key, record->start.count(), entry.mapped());
  session_->windows().close(*record,
                            cancelled || !record->marked
                                ? now()
                                : Nanos(mark::stamp(mark::Kind::end, {key}, entry.mapped())),
                            cancelled);
  if (log_ && !cancelled) unlogged_.push_back(record);
}

void MeterSession::await(Nanos time) {
  const std::shared_lock lock(session_mutex_);
  session_->await(time);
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
  TalliedRun run = session_->snapshot();
  session_->flush();
  return run;
}

TalliedRun MeterSession::glance() {
  const std::shared_lock lock(session_mutex_);
  session_->read_now();
  return session_->snapshot();
}

TalliedRun MeterSession::stop() {
  std::unique_lock windows(mutex_);
  stopped_ = true;
  const auto still_open = open_;
  windows.unlock();
  for (const auto& entry : still_open) close(entry.first, false);
  marks_.reset();
  const std::unique_lock lock(session_mutex_);
  session_->stop();
  log_until(latest_time);
  if (const auto failure = log_ ? log_->failure() : std::nullopt) session_->add_warning(*failure);
  return session_->snapshot();
}

}  // namespace joulemark::detail::inline meter_folder
