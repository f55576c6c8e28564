#pragma once

// The writing side of marks. It needs only the C library, so that any language can link it, and
// nothing in it throws.

#include "mark/layout.h"

namespace joulemark::detail::mark {

struct Name {
  std::uint64_t key = 0;
  /// May be left empty for a name that this process has already begun a region with.
  std::string_view text;

  static constexpr Name of(std::string_view text) { return {key_of(text), text}; }
};

/// Zero if nothing records. Otherwise a number that changes only in a forked child, so that the
/// child can tell which open regions are its parent's to end.
std::uint32_t ticket() noexcept;
/// Changes whenever marks begin to go to another file, which has no name's text yet.
std::uint64_t generation() noexcept;

/// Records the present moment for every recorder, and returns it in nanoseconds of the boot clock.
std::int64_t stamp(Kind kind, const Name& name, std::uint64_t task = 0) noexcept;
/// Records a moment of that clock that has passed; or for a kind that has no time, its value.
void stamp_at(Kind kind, const Name& name, std::int64_t time, std::uint64_t task) noexcept;
/// Says that a GPU reached the mark which `stamp` made at `time` so many nanoseconds later.
void delay(std::int64_t time, std::int64_t length) noexcept;
/// Discards the open region that `stamp` began at that time.
void cancel(std::uint64_t region, std::int64_t begun, std::uint64_t task) noexcept;
/// For the open region with the key `region`, or if that is 0, the latest one.
void add_work(const Name& unit, double amount, std::uint64_t region,
              std::uint64_t task = 0) noexcept;

/// Stores the state of a request, in at most `longest_name` bytes.
void note_request(std::uint64_t key, std::string_view bytes) noexcept;

/// Starts or stops marking for a recorder in this process. `run` is the folder that holds `marks`.
/// Attaching fails if too many recorders are nested.
bool attach(const char* run) noexcept;
void detach(const char* run) noexcept;

/// Makes this process's marks count as those of another, such as the shell that started it.
void act_for(std::uint32_t process) noexcept;

}  // namespace joulemark::detail::mark
