#include "meter/window_book.h"

#include "support.h"

namespace joulemark::detail {
namespace {

/// A GPU whose power is 100 W for its first hundred seconds, and 200 W after that.
class Book : public testing::Test {
 protected:
  Book() {
    rig.add(gpu_counter(), [](double t) {
      const double update = std::floor(t * 10) / 10;
      return 100e3 * (update + std::max(update - 100, 0.0));
    });
    book = std::make_unique<WindowBook>(rig.header);
  }

  std::shared_ptr<WindowRecord> open() {
    auto window = std::make_shared<WindowRecord>();
    window->name = "window";
    window->devices = {0};
    window->start = rig.clock.time();
    book->open(window);
    return window;
  }

  void run(Nanos length) {
    for (; length > 0ns; length -= 1s) {
      rig.run(std::min<Nanos>(length, 1s), *book);
      book->upkeep(rig.clock.time());
    }
  }

  double joules(WindowRecord& window) {
    return book->result(window).joules.value_or(Joules{NAN}).value;
  }

  Rig rig;
  std::unique_ptr<WindowBook> book;
};

TEST_F(Book, WindowsOfAnyLengthCanBeReadLongAfterTheirReadingsAreGone) {
  run(1s);
  std::vector<std::pair<std::shared_ptr<WindowRecord>, double>> windows;
  for (const double length : {0.25, 20.0, 44.0, 46.0, 70.0, 600.0})
    windows.emplace_back(open(), length);
  for (const auto& [window, length] : windows) {
    run(window->start + nanos(Seconds(length)) - rig.clock.time());
    book->close(*window, rig.clock.time(), false);
  }
  run(600s);
  for (const auto& [window, length] : windows) {
    EXPECT_NEAR(joules(*window), 100 * (length + std::max(length - 99, 0.0)), 3) << length;
  }
}

TEST_F(Book, AWindowAcrossASuspendLacksThatTimeAndSaysSo) {
  run(1s);
  const auto window = open();
  run(10s);
  rig.clock.suspend(1h);
  run(10s);
  book->close(*window, rig.clock.time(), false);
  run(1s);
  EXPECT_NEAR(joules(*window), 2000, 20);
  EXPECT_EQ(book->result(*window).warnings.at(0).code, "region-gap");
}

TEST(Windows, AHoleInPowerReadingsWidensTheErrorOfAWindowOfAnyLength) {
  for (const Nanos length : {4s, 40s}) {
    Rig rig;
    rig.header.devices[0] = {.id = "gpu:0"};
    rig.add(gpu_power(), [](double t) { return 100e3 + 300 * std::sin(std::floor(t * 10) * 1e3); });
    WindowBook book(rig.header);
    rig.run(3s, book);
    const auto window = std::make_shared<WindowRecord>();
    window->devices = {0};
    window->start = rig.clock.time();
    book.open(window);
    rig.run(length / 2, book);
    rig.clock.sleep(2s);  // The sampler stalls, while the GPU may draw 250 W.
    rig.run(length / 2, book);
    book.close(*window, rig.clock.time(), false);
    rig.run(2s, book);
    const WindowResult& result = book.result(*window);
    EXPECT_GT(result.error_joules, Joules{150}) << seconds(length);
    EXPECT_EQ(result.resolved, length > 4s) << seconds(length);
  }
}

}  // namespace
}  // namespace joulemark::detail
