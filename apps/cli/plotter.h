#pragma once

#include "base/file.h"
#include "figures/figure_data.h"
#include "record/child.h"

namespace joulemark::cli {

/// What to draw. `figure` is one of --figure's choices, "settings", "plan", or "tensorboard" for a
/// folder.
struct Drawing {
  std::string figure;
  detail::Path file;
};

/// Has the Python package draw from JSON. Returns false if that, or its `plot` extra, is not
/// installed. Throws Error for any other failure.
bool draw(const detail::SignalGate& gate, const std::string& data,
          const std::vector<Drawing>& drawings);

bool is_picture(const detail::Path& file);
/// For --plot, whose value may be empty. Throws UsageError unless it ends as a picture's name does.
detail::Path picture_named(const std::string& name);
/// As `draw`, but a missing extra is an Error too.
void draw_picture(const detail::SignalGate& gate, const std::string& data, const Drawing& drawing);

inline constexpr const char* how_to_get_plots =
    "In joulemark's folder, run: pip install '.[plot]', with a wheel's name in place of the dot if "
    "you have one";

}  // namespace joulemark::cli
