#include "joulemark/meter.h"

#include "meter/meter_impl.h"

namespace joulemark {

const std::string& Window::name() const { return window_->name(); }
Seconds Window::seconds() const { return window_->seconds(); }
const WindowResult& Window::result() const { return window_->kept_result(); }

Meter::Meter(const MeterOptions& options) : meter_(detail::MeterImpl::make(options)) {}
Meter::~Meter() = default;

void Meter::start() { meter_->start(); }
void Meter::stop() { meter_->stop(); }
void Meter::begin(const std::string& name, const std::string& devices) {
  meter_->begin(name, devices, 0);
}
Window Meter::end(const std::string& name) { return Window(meter_->end(name, false, 0)); }
void Meter::cancel(const std::string& name) { meter_->end(name, true, 0); }

Window Meter::measure(const std::string& name, const std::function<void()>& work,
                      const std::string& devices) {
  const auto window = meter_->open(name, devices, 0);
  try {
    work();
  } catch (...) {
    window->close(false);
    throw;
  }
  window->close(false);
  return Window(window);
}

std::map<std::string, std::optional<Watts>> Meter::power() const { return meter_->power(); }
Report Meter::report() const { return meter_->report(); }

}  // namespace joulemark
