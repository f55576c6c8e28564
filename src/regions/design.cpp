#include "regions/design.h"

#include <cmath>

namespace joulemark::detail {

Design::Design(const Series& series, SensorTiming timing, const Timeline& timeline,
               std::span<const Nanos> cuts, std::size_t level_limit)
    : cumulative(series.cumulative), timeline_(&timeline), period_(series.period) {
  cut_slots(series, timing, cuts);
  cut_pieces();
  find_marks();
  place_features();
  choose_levels(level_limit);
  fill_matrices();
}

void Design::cut_slots(const Series& series, SensorTiming timing, std::span<const Nanos> cuts) {
  const std::size_t count = series.updates.size();
  watts.resize(static_cast<Eigen::Index>(count));
  lengths.resize(watts.size());
  for (const Update& update : series.updates) {
    const auto i = std::ssize(ends_);
    ends_.push_back(update.end - timing.lag);
    starts_.push_back(cumulative ? update.start - timing.lag : ends_.back() - timing.window);
    watts[i] = update.watts;
    slacks.push_back(update.slack);
    lengths[i] = seconds(ends_.back() - starts_.back());
  }
  std::vector<Nanos> edges(2 * count);
  std::ranges::merge(starts_, ends_, edges.begin());
  const auto insert = [&](Nanos time) {
    edges.insert(std::ranges::upper_bound(edges, time), time);
  };
  insert(series.from);
  insert(series.to);
  for (const Nanos cut : cuts) insert(std::clamp(cut, series.from, series.to));

  Slot slot;
  slots.reserve(2 * edges.size());
  for (std::size_t i = 1; i < edges.size(); ++i) {
    const Nanos length = edges[i] - edges[i - 1];
    if (length == 0ns) continue;
    while (slot.first_update < count && ends_[slot.first_update] < edges[i]) ++slot.first_update;
    while (slot.last_update < count && starts_[slot.last_update] <= edges[i - 1])
      ++slot.last_update;
    // About two slots a period let power vary inside one update.
    const std::int64_t parts =
        std::clamp<std::int64_t>((2 * length + series.period / 2) / series.period, 1, 16);
    for (std::int64_t part = 0; part < parts; ++part) {
      slot.start = edges[i - 1] + length / parts * part;
      slot.end = part + 1 == parts ? edges[i] : slot.start + length / parts;
      slots.push_back(slot);
    }
  }
}

void Design::cut_pieces() {
  std::vector<std::uint32_t> latest_piece;
  std::size_t cursor = 0;
  pieces.reserve(2 * slots.size());
  for (Slot& slot : slots) {
    slot.first_piece = static_cast<std::uint32_t>(pieces.size());
    timeline_->walk(slot.start, slot.end, cursor, [&](StateId id, Nanos length) {
      const auto [entry, added] = state_numbers_.try_emplace(id, states.size());
      const std::uint32_t state = entry->second;
      if (added) {
        states.push_back({id});
        latest_piece.emplace_back();
      }
      if (added || latest_piece[state] < slot.first_piece) {
        latest_piece[state] = static_cast<std::uint32_t>(pieces.size());
        pieces.push_back({state});
      }
      pieces[latest_piece[state]].seconds += seconds(length);
      states[state].seconds += seconds(length);
    });
    slot.last_piece = static_cast<std::uint32_t>(pieces.size());
  }
}

void Design::find_marks() {
  const auto has_mark = [&](std::size_t i) {
    const Slot& slot = slots[i];
    return slot.last_piece - slot.first_piece > 1 ||
           (i > 0 && pieces[slot.first_piece - 1].state != pieces[slot.first_piece].state);
  };
  Nanos until = Nanos::min();
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (has_mark(i)) {
      until = slots[i].end + period_;
      for (std::size_t j = i;
           j > 0 && !slots[j - 1].near_mark && slots[j - 1].end > slots[i].start - period_ / 2;
           --j) {
        slots[j - 1].near_mark = true;
      }
    }
    slots[i].near_mark = slots[i].start < until;
  }
}

void Design::place_features() {
  /// The two knots of one broken line that lie around the present slot.
  struct Line {
    std::int64_t knot = -2;
    std::array<std::uint32_t, 2> features{};
  };
  std::array<Line, drift_kinds> common;
  std::vector<Line> own(states.size());
  const double period = seconds(period_);
  const std::array<double, drift_kinds> spacings{period / 2, 3 * period, 5 * period, period / 2};
  features.reserve(3 * slots.size());
  const auto fresh = [&](DriftKind kind) {
    features.push_back({kind});
    return static_cast<std::uint32_t>(features.size() - 1);
  };
  for (const Slot& slot : slots) {
    const double time = seconds(slot.start - slots.front().start + (slot.end - slot.start) / 2);
    for (Piece& piece :
         std::span(pieces).subspan(slot.first_piece, slot.last_piece - slot.first_piece)) {
      for (const DriftKind kind : {fast_drift, slow_drift, own_drift, edge_drift}) {
        Line& line = kind == own_drift ? own[piece.state] : common[kind];
        const double place = time / spacings[kind];
        const auto knot = static_cast<std::int64_t>(place);
        if (knot != line.knot) {
          line = {knot, {knot == line.knot + 1 ? line.features[1] : fresh(kind), fresh(kind)}};
        }
        piece.features[kind] = line.features;
        const auto along = static_cast<float>(place - static_cast<double>(knot));
        if (kind != edge_drift || slot.near_mark) piece.weights[kind] = {1 - along, along};
      }
      if (slot.first_update >= slot.last_update) continue;
      for_each_feature(piece, [&](std::uint32_t index, double /*weight*/) {
        features[index].first_update = std::min(features[index].first_update, slot.first_update);
        features[index].last_update = slot.last_update;
      });
    }
  }
  for (Feature& feature : features)
    feature.first_update = std::min(feature.first_update, feature.last_update);
}

void Design::choose_levels(std::size_t level_limit) {
  std::unordered_map<PathId, double> times;
  for (const State& state : states) {
    for (const Timeline::Owner& owner : timeline_->owners(state.id))
      times[owner.path] += state.seconds;
  }
  std::vector<std::pair<double, PathId>> ranked;
  for (const auto& [path, time] : times) ranked.emplace_back(time, path);
  std::ranges::sort(ranked, std::greater{});

  // The mean is the level of the commonest region, and the others are differences from it. If that
  // is unmarked time, regions share one more level, so that inseparable ones come out alike.
  const bool shared_level = ranked.front().second == 0 && ranked.size() > 2;
  std::uint32_t count = shared_level ? 2 : 1;
  std::unordered_map<PathId, std::uint32_t> level_of;
  for (std::size_t rank = 1; rank < ranked.size(); ++rank) {
    if (rank <= level_limit) {
      level_of[ranked[rank].second] = count++;
    } else {
      without_level.push_back(ranked[rank].second);
    }
  }
  for (State& state : states) {
    state.levels = {0};
    if (shared_level && state.id != 0) state.levels.push_back(1);
    for (const Timeline::Owner& owner : timeline_->owners(state.id)) {
      if (const auto level = level_of.find(owner.path); level != level_of.end())
        state.levels.push_back(level->second);
    }
  }
  levels.setZero(watts.size(), count);
}

void Design::fill_matrices() {
  std::uint32_t width = 1;
  for (const Feature& feature : features)
    width = std::max(width, feature.last_update - feature.first_update);
  columns_.setZero(std::ssize(features), width);
  const Eigen::VectorXd inverse_lengths = lengths.cwiseInverse();
  for (const Slot& slot : slots) {
    if (slot.first_update >= slot.last_update) continue;
    const std::span per_second(&inverse_lengths[slot.first_update],
                               slot.last_update - slot.first_update);
    for (std::uint32_t index = slot.first_piece; index < slot.last_piece; ++index) {
      const Piece& piece = pieces[index];
      for (const std::uint32_t level : states[piece.state].levels) {
        for (std::uint32_t i = 0; i < per_second.size(); ++i)
          levels(slot.first_update + i, level) += piece.seconds * per_second[i];
      }
      for_each_feature(piece, [&](std::uint32_t feature, double weight) {
        if (weight == 0) return;
        double* __restrict column =
            &columns_(feature, slot.first_update - features[feature].first_update);
        const double time = piece.seconds * weight;
        for (std::size_t i = 0; i < per_second.size(); ++i) column[i] += time * per_second[i];
      });
    }
  }
  for (RowMatrix& band : bands) band.setZero(watts.size(), width);
  for (std::size_t index = 0; index < features.size(); ++index) {
    const auto weights = column(index);
    RowMatrix& band = bands[features[index].kind];
    for (Eigen::Index i = 0; i < weights.size(); ++i) {
      double* diagonal = &band(features[index].first_update + i, width - 1);
      for (Eigen::Index j = 0; j <= i; ++j) diagonal[j - i] += weights[i] * weights[j];
    }
  }
}

RowMatrix Design::level_wobble() const {
  const Nanos step = std::min<Nanos>(period_ / 50, 1500us);
  RowMatrix wobble = RowMatrix::Zero(levels.rows(), levels.cols());
  std::array<std::size_t, 2> cursors{};
  for (Eigen::Index update = 0; update < levels.rows(); ++update) {
    // A power reading's window moves as a whole, whereas a step's two ends move apart.
    const double direction = (update * update / 3 + update / 5) % 2 == 0 ? 1 : -1;
    for (const std::size_t side : {0, 1}) {
      const Nanos edge = side == 0 ? starts_[update] : ends_[update];
      const double sign = side == 0 && !cumulative ? -direction : direction;
      timeline_->walk(edge, edge + step, cursors.at(side), [&](StateId id, Nanos length) {
        const auto number = state_numbers_.find(id);
        if (number == state_numbers_.end()) return;
        const double share = sign * seconds(length) / std::max(lengths[update], seconds(step));
        wobble.row(update) -= share * levels.row(update);
        for (const std::uint32_t level : states[number->second].levels)
          wobble(update, level) += share;
      });
    }
  }
  return wobble;
}

Exposure Design::exposure(Nanos from, Nanos to) const {
  Exposure result;
  std::size_t cursor = 0;
  for (auto slot = std::ranges::upper_bound(slots, from, {}, &Slot::end);
       slot != slots.end() && slot->start < to; ++slot) {
    if (slot->start >= from && slot->end <= to) {
      for (std::uint32_t piece = slot->first_piece; piece < slot->last_piece; ++piece) {
        result.emplace_back(piece, pieces[piece].seconds);
      }
      continue;
    }
    timeline_->walk(std::max(from, slot->start), std::min(to, slot->end), cursor,
                    [&](StateId id, Nanos length) {
                      std::uint32_t piece = slot->first_piece;
                      while (states[pieces[piece].state].id != id) ++piece;
                      result.emplace_back(piece, seconds(length));
                    });
  }
  return result;
}

}  // namespace joulemark::detail
