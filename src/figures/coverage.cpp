#include "figures/coverage.h"

#include "regions/timeline.h"

namespace joulemark::detail::inline figures_folder {

std::vector<std::vector<double>> coverage(const Analysis& analysis,
                                          const std::vector<std::string>& paths, Nanos width,
                                          std::size_t count) {
  std::vector<std::vector<double>> parts(paths.size(), std::vector<double>(count));
  if (paths.empty()) return parts;
  RegionTree tree;
  std::vector<std::string> names{""};
  std::vector<std::size_t> rows{
      paths.size()};  // By path; past the last for one that is not wanted.
  for (const std::vector<std::size_t>& runs : by_clock(analysis)) {
    const Nanos offset = analysis.placements[runs.front()].offset;
    std::vector<Nanos> covered_until(paths.size());
    const auto cover = [&](const Span& span, PathId path) {
      for (std::size_t next = names.size(); next < tree.nodes.size(); ++next) {
        const RegionTree::Node& node = tree.nodes[next];
        names.push_back((node.parent == 0 ? "" : names[node.parent] + "/") + node.name.name);
        rows.push_back(std::ranges::find(paths, names.back()) - paths.begin());
      }
      const std::size_t row = rows[path];
      if (row == paths.size()) return;
      const Nanos start = std::max(span.start + offset, covered_until[row]);
      const Nanos end = std::min(span.end + offset, width * static_cast<std::int64_t>(count));
      for (std::int64_t bin = start / width; start < end && bin * width < end; ++bin) {
        const Seconds open = std::min(end, (bin + 1) * width) - std::max(start, bin * width);
        parts[row][bin] = std::min(parts[row][bin] + open / width, 1.0);
      }
      covered_until[row] = std::max(covered_until[row], end);
    };
    Marks marks = marks_of(analysis, runs);
    const Timeline timeline(marks, tree, {.visit = cover});
  }
  return parts;
}

}  // namespace joulemark::detail::inline figures_folder
