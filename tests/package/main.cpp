#include <joulemark/meter.h>

#include <iostream>
#include <thread>

int main() {
  joulemark::Meter meter;
  meter.start();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  meter.stop();
  const joulemark::Report report = meter.report();
  std::cout << to_text(report);
  return report.joules > joulemark::Joules{} ? 0 : 1;
}
