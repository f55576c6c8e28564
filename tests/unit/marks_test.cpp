#include <sys/stat.h>

#include <thread>

#include "base/text.h"
#include "format/mark_mirror.h"
#include "format/mark_reader.h"
#include "joulemark/mark.h"
#include "mark/client.h"
#include "support.h"

namespace joulemark::detail {
namespace {

class MarkFiles : public testing::Test {
 protected:
  MarkFiles() {
    for (const TestFolder* folder : {&run, &copy}) mkdir((folder->path() / "marks").c_str(), 0700);
    mark::attach(run.path().c_str());
  }
  ~MarkFiles() override { mark::detach(run.path().c_str()); }

  static Marks read(const TestFolder& folder) {
    Marks marks;
    MarkReader(folder.path()).read_rest({0ns, now()}, marks);
    return marks;
  }

  static void pass_through(const std::string& name) {
    joulemark_begin(name.c_str());
    joulemark_add_work("items", 1);
    joulemark_end(name.c_str());
  }

  TestFolder run;
  TestFolder copy;
};

TEST_F(MarkFiles, ManyNamesAcrossManyChunksAllSurvive) {
  const auto name_of = [](std::size_t i) {
    return std::string(i % 1100, 'x') + std::to_string(i % 700);
  };
  for (std::size_t i = 0; i < 20'000; ++i) pass_through(name_of(i));
  const Marks marks = read(run);
  ASSERT_EQ(marks.spans.size(), 20'000);
  for (std::size_t i = 0; i < marks.spans.size(); ++i) {
    ASSERT_EQ(marks.names[marks.spans[i].name].name, name_of(i).substr(0, 1000));
    ASSERT_NE(marks.spans[i].work, 0);
  }
  EXPECT_TRUE(marks.warnings.empty());
}

TEST_F(MarkFiles, AnotherThreadMayEndARegion) {
  joulemark_begin("handed over");
  std::thread([] { joulemark_end("handed over"); }).join();
  joulemark_end("never begun");
  const Marks marks = read(run);
  ASSERT_EQ(marks.spans.size(), 1);
  EXPECT_FALSE(marks.spans[0].unfinished);
  EXPECT_EQ(marks.warnings.at(0).code, "mark-unmatched");
}

TEST_F(MarkFiles, MarkingKeepsErrnoAndToleratesNull) {
  errno = EDOM;
  joulemark_begin(nullptr);
  pass_through("first");
  EXPECT_EQ(errno, EDOM);
}

TEST_F(MarkFiles, CutOrDamagedAnywhereAFileGivesOnlyRealRegions) {
  for (int i = 0; i < 20; ++i) pass_through("step");
  const std::string whole =
      read_file(list_folder(run.path() / "marks").at(0), 1U << 20U).value_or("");
  std::size_t before = 0;
  for (std::size_t size = 0; size < 1100; ++size) {
    copy.write("marks/1-1", whole.substr(0, size));
    const Marks cut = read(copy);
    ASSERT_GE(cut.spans.size(), std::exchange(before, cut.spans.size()));
    ASSERT_EQ(cut.warnings.at(0).code, "marks-lost");

    std::string damaged = whole;
    damaged[size] = static_cast<char>(~damaged[size]);
    copy.write("marks/1-1", damaged);
    for (const Span& span : read(copy).spans) ASSERT_LE(span.start, span.end);
  }
  EXPECT_EQ(before, 20);
}

TEST_F(MarkFiles, AMirrorKeepsUpWithRunningThreads) {
  MarkMirror mirror(run.path() / "marks", copy.path() / "marks");
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([] {
      for (int i = 0; i < 30'000; ++i) pass_through(std::to_string(i % 500));
    });
  }
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(mirror.update(), 0);
    pass_through("between");
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(mirror.update(), 0);
  const Path file = list_folder(run.path() / "marks").at(0);
  EXPECT_TRUE(read_file(file, 1U << 30U) ==
              read_file(copy.path() / "marks" / file.filename(), 1U << 30U));
  EXPECT_EQ(read(copy).spans.size(), 90'050);
}

}  // namespace
}  // namespace joulemark::detail
