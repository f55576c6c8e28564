// The program's dual is a min-cost flow. The flow through an operation is the price in joules at
// which it is hurried by a second, and the potentials are the times at which operations start and
// end. With no flow, all run at their cheapest. Each augmentation along a critical path raises the
// price, and each update of the potentials shortens the iteration, so one pass traces the whole
// frontier. Times and prices are integers, so that "tight" and "full" are exact.

#include "pipeline/relaxation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace joulemark::detail::inline pipeline_folder {
namespace {

using Price = std::int64_t;
constexpr double price_unit = 1e-6;  ///< In watts.
constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max() / 4;

/// From this price on, the operation takes this time.
struct Corner {
  Price price = 0;
  std::int64_t time = 0;
};
/// Slowest first, and ended by an endless price.
using Hull = std::vector<Corner>;

Hull hull_of(const Choices& choices) {
  Hull hull;
  std::vector<Joules> joules;
  for (std::size_t index = choices.size(); index-- > 0;) {
    const ClockPoint& point = choices[index];
    Price price = 0;
    for (; !hull.empty(); hull.pop_back(), joules.pop_back()) {
      const Watts slope = (point.joules - joules.back()) / (Nanos(hull.back().time) - point.time);
      price = std::llround(std::clamp(slope.value / price_unit, 1.0, 1e14));
      if (price > hull.back().price) break;
    }
    hull.push_back({price, point.time.count()});
    joules.push_back(point.joules);
  }
  hull.push_back({endless, 0});
  return hull;
}

class PriceNetwork {
 public:
  PriceNetwork(const OperationGraph& graph, const std::vector<const Choices*>& choices);

  /// The least by which the iteration can be shortened before a higher price is needed.
  std::int64_t find_path();
  /// Up to what `find_path` gave.
  void shorten(std::int64_t amount);
  /// Returns by how much the price rose; `endless` once no price helps.
  Price raise_price();

  [[nodiscard]] Nanos length() const { return Nanos(nodes_[sink].time - nodes_[source].time); }
  [[nodiscard]] Nanos time_of(std::size_t operation) const {
    return Nanos(nodes_[end_of(operation)].time - nodes_[start_of(operation)].time);
  }

 private:
  static constexpr int source = 0;
  static constexpr int sink = 1;
  static int start_of(std::size_t operation) { return static_cast<int>(2 + 2 * operation); }
  static int end_of(std::size_t operation) { return start_of(operation) + 1; }

  struct Edge {
    const Corner* corner = nullptr;  ///< The last one that `flow` has reached.
    Price flow = 0;
    int forward = 0;  ///< Its two arcs.
    int backward = 0;
  };
  struct Arc {
    int to = 0;
    int edge = 0;
    std::int64_t length = 0;  ///< By how much `to` must be later; far below zero if it need not.
  };
  struct Node {
    std::int64_t time = 0;
    std::int64_t distance = endless;
    int first_arc = 0;
    int arrival = 0;  ///< The arc by which the path came.
  };

  /// The corner whose time it may not exceed; none without a flow.
  static const Corner* slower_corner(const Edge& edge) {
    return edge.flow == 0 ? nullptr : edge.corner - (edge.flow == edge.corner->price ? 1 : 0);
  }
  void update(Edge& edge);
  [[nodiscard]] int origin_of(int arc) const {
    const Edge& edge = edges_[arcs_[arc].edge];
    return arcs_[edge.forward + edge.backward - arc].to;
  }

  std::map<const Choices*, Hull> hulls_;
  Hull instant_{{0, 0}, {endless, 0}};
  std::vector<Edge> edges_;
  std::vector<Arc> arcs_;    ///< By the node that they leave.
  std::vector<Node> nodes_;  ///< With one more, which ends the arcs.
  std::vector<int> reached_;
  std::vector<int> nearest_;  ///< At the distance that is being searched.
  std::vector<std::pair<std::int64_t, int>> farther_;
};

PriceNetwork::PriceNetwork(const OperationGraph& graph, const std::vector<const Choices*>& choices)
    : nodes_(2 * graph.nodes.size() + 3) {
  std::vector<std::pair<int, int>> ends;
  const auto connect = [&](int from, int to, const Hull& hull) {
    ends.emplace_back(from, to);
    edges_.push_back({hull.data()});
    nodes_[to].time = std::max(nodes_[to].time, nodes_[from].time + hull.front().time);
  };
  std::vector<bool> is_last(graph.nodes.size(), true);
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (graph.nodes[node].after.empty()) connect(source, start_of(node), instant_);
    for (const int earlier : graph.nodes[node].after) {
      connect(end_of(earlier), start_of(node), instant_);
      is_last[earlier] = false;
    }
    Hull& hull = hulls_[choices[node]];
    if (hull.empty()) hull = hull_of(*choices[node]);
    connect(start_of(node), end_of(node), hull);
  }
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (is_last[node]) connect(end_of(node), sink, instant_);
  }

  for (const auto& [from, to] : ends) {
    ++nodes_[from].first_arc;
    ++nodes_[to].first_arc;
  }
  for (std::size_t node = 1; node < nodes_.size(); ++node)
    nodes_[node].first_arc += nodes_[node - 1].first_arc;
  arcs_.resize(2 * ends.size());
  for (int index = 0; index < std::ssize(ends); ++index) {
    const auto [from, to] = ends[index];
    Edge& edge = edges_[index];
    arcs_[edge.forward = --nodes_[from].first_arc] = {to, index};
    arcs_[edge.backward = --nodes_[to].first_arc] = {from, index};
    update(edge);
  }
}

void PriceNetwork::update(Edge& edge) {
  while (edge.flow >= edge.corner[1].price) ++edge.corner;
  while (edge.flow < edge.corner->price) --edge.corner;
  const Corner* slower = slower_corner(edge);
  arcs_[edge.forward].length = edge.corner->time;
  arcs_[edge.backward].length = slower != nullptr ? -slower->time : -2 * endless;
}

// Dijkstra's search by slack. Nearly all arcs that it takes have none, and those need no heap.
std::int64_t PriceNetwork::find_path() {
  for (const int node : reached_) nodes_[node].distance = endless;
  reached_ = nearest_ = {source};
  farther_.clear();
  std::int64_t level = nodes_[source].distance = 0;
  while (nodes_[sink].distance > level) {
    if (nearest_.empty()) {
      std::ranges::pop_heap(farther_, std::greater{});
      const auto [distance, node] = farther_.back();
      farther_.pop_back();
      level = distance;
      if (nodes_[node].distance == distance) nearest_.push_back(node);
      continue;
    }
    const int from = nearest_.back();
    nearest_.pop_back();
    for (int arc = nodes_[from].first_arc; arc < nodes_[from + 1].first_arc; ++arc) {
      const int to = arcs_[arc].to;
      Node& next = nodes_[to];
      const std::int64_t distance = level + next.time - nodes_[from].time - arcs_[arc].length;
      if (distance >= next.distance) continue;
      if (next.distance == endless) reached_.push_back(to);
      next.distance = distance;
      next.arrival = arc;
      if (distance == level) {
        nearest_.push_back(to);
      } else {
        farther_.emplace_back(distance, to);
        std::ranges::push_heap(farther_, std::greater{});
      }
    }
  }
  return nodes_[sink].distance;
}

// Only differences of times matter, so the few near nodes move later, and not the many far ones
// earlier.
void PriceNetwork::shorten(std::int64_t amount) {
  for (const int index : reached_) {
    Node& node = nodes_[index];
    node.time += std::max<std::int64_t>(amount - node.distance, 0);
    node.distance = std::max<std::int64_t>(node.distance - amount, 0);
  }
}

Price PriceNetwork::raise_price() {
  Price rise = endless;
  for (int node = sink; node != source; node = origin_of(nodes_[node].arrival)) {
    const Edge& edge = edges_[arcs_[nodes_[node].arrival].edge];
    if (nodes_[node].arrival == edge.backward) {
      rise = std::min(rise, edge.flow - slower_corner(edge)->price);
    } else if (edge.corner[1].price != endless) {
      rise = std::min(rise, edge.corner[1].price - edge.flow);
    }
  }
  for (int node = sink; node != source && rise != endless; node = origin_of(nodes_[node].arrival)) {
    Edge& edge = edges_[arcs_[nodes_[node].arrival].edge];
    edge.flow += nodes_[node].arrival == edge.backward ? -rise : rise;
    update(edge);
  }
  return rise;
}

}  // namespace

Relaxation relax(const OperationGraph& graph, const std::vector<const Choices*>& choices,
                 Nanos deadline) {
  PriceNetwork network(graph, choices);
  Relaxation result;
  Joules joules;
  for (const Choices* offered : choices) joules += offered->back().joules;
  result.frontier.push_back({network.length(), joules});
  Watts price;
  while (true) {
    const Nanos gain(network.find_path());
    const Nanos until_deadline = std::clamp(network.length() - deadline, 0ns, gain);
    if (until_deadline > 0ns) network.shorten(until_deadline.count());
    if (result.times.empty() && network.length() <= deadline) {
      for (std::size_t node = 0; node < choices.size(); ++node)
        result.times.push_back(network.time_of(node));
    }
    if (gain > until_deadline) network.shorten((gain - until_deadline).count());
    if (gain > 0ns) result.frontier.push_back({network.length(), joules += price * gain});
    const Price rise = network.raise_price();
    if (rise == endless) break;
    price.value += static_cast<double>(rise) * price_unit;
  }
  std::ranges::reverse(result.frontier);
  return result;
}

}  // namespace joulemark::detail::inline pipeline_folder
