#include "model/marks.h"

#include <algorithm>
#include "base/text.h"

namespace joulemark::detail::inline model_folder {

std::uint32_t Marks::name_id(const RegionName& name) {
  const auto [entry, added] = name_ids_.try_emplace(name, names.size());
  if (added)
    names.push_back({valid_utf8(name.name), valid_utf8(name.phase), valid_utf8(name.module_type)});
  return entry->second;
}

std::uint16_t Marks::device_list_id(const std::string& list) {
  if (device_lists.size() > UINT16_MAX && !list_ids_.contains(list)) return 0;
  const auto [entry, added] = list_ids_.try_emplace(list, device_lists.size());
  if (added) device_lists.push_back(list);
  return entry->second;
}

std::uint32_t Marks::track_id(std::uint32_t process, std::uint32_t thread, std::uint64_t task) {
  const auto [thread_track, new_thread] =
      track_ids_.try_emplace({process, thread, 0}, threads.size());
  if (new_thread) threads.push_back(thread_track->second);
  const auto [entry, new_task] = track_ids_.try_emplace({process, thread, task}, threads.size());
  if (new_task) threads.push_back(thread_track->second);
  interleaved.resize(threads.size());
  interleaved[entry->second] = (task & interleaved_task) != 0;
  return entry->second;
}

RegionName RegionName::of_mark(std::string_view joined) {
  RegionName parts;
  for (std::string* part : {&parts.name, &parts.phase, &parts.module_type}) {
    *part = joined.substr(0, joined.find('\x1F'));
    joined.remove_prefix(std::min(joined.size(), part->size() + 1));
  }
  return parts;
}

std::string RegionName::as_mark() const {
  // Marks cut a name at 1,000 bytes, which must leave room for the other parts.
  return text("{}\x1F{}\x1F{}", cut_to(name, 700), phase, cut_to(module_type, 200));
}

void sort_outer_first(std::vector<Span>& spans) {
  const auto before = [](const Span& a, const Span& b) {
    return a.start != b.start ? a.start < b.start : a.end > b.end;
  };
  if (!std::ranges::is_sorted(spans, before)) std::ranges::stable_sort(spans, before);
}

}  // namespace joulemark::detail::inline model_folder
