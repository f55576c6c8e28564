#include <joulemark/meter.h>
#include <joulemark/optimize.h>

#include <iostream>
#include <thread>

int main() {
  joulemark::Meter meter;
  meter.start();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  meter.stop();
  const joulemark::Report report = meter.report();
  std::cout << to_text(report);
  joulemark::optimize::PowerLimitSearch search({{100}, {200}}, {joulemark::optimize::Energy{}});
  while (const auto limit = search.ask())
    search.tell({*limit, *limit * report.seconds, report.seconds});
  return report.joules > joulemark::Joules{} && search.best() == joulemark::Watts{100} ? 0 : 1;
}
