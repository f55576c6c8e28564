#include "control/gpu_windows.h"

#include "settings/settings.h"

namespace joulemark::detail {

GpuWindows::GpuWindows(const Device& gpu)
    : recorder_({.devices = {gpu}}, {.interval = Settings::default_interval}) {
  book_ = std::make_unique<WindowBook>(recorder_.header());
  recorder_.start({book_.get()}, {}, [this] { book_->upkeep(now()); });
}

GpuWindows::Window GpuWindows::open(std::string name, Nanos start) {
  auto window = std::make_shared<WindowRecord>();
  window->fitted = !name.empty();
  window->name = std::move(name);
  window->devices = {0};
  window->start = start;
  book_->open(window);
  return window;
}

std::optional<Joules> GpuWindows::joules(const Window& window) {
  // A sensor is long past an older one, and asking it again would hold up the caller.
  if (window->end.load() > now() - 500ms) recorder_.await(window->end);
  recorder_.inspect([] {});
  const WindowResult& result = book_->result(*window);
  if (std::ranges::count(result.warnings, "region-gap", &Warning::code) > 0) return std::nullopt;
  return result.joules;
}

}  // namespace joulemark::detail
