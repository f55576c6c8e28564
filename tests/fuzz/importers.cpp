// The first byte chooses options, and the rest is a log and up to two files that go with it.

#include "support.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace joulemark::detail;
  if (size == 0) return 0;
  const auto has = [choice = static_cast<unsigned char>(data[0])](unsigned bit) {
    return (choice >> bit & 1U) != 0;
  };
  std::string_view input(data + 1, size - 1);
  const std::string_view log = fuzz::next_part(input);
  const std::string_view second = fuzz::next_part(input);
  const Path folder = fuzz::fresh_folder();
  joulemark::detail::ImportOptions options{.unit = joulemark::Joules{3600}, .ranks_per_node = 2};
  Settings settings;
  if (has(0)) options.interval = 1s;
  if (has(1)) options.columns = {"time", "gpu", "power"};
  if (has(2)) options.gpus = 2;
  if (has(3)) {
    fuzz::write(folder / "csv/a/power/log1.csv", log);
    fuzz::write(folder / "csv/a/memory/log1.csv", second);
    fuzz::write(folder / "output/a_profile.txt", input);
    fuzz::exercise(folder, options);
    return 0;
  }
  fuzz::write(folder / "gpu_metrics.csv", log);
  if (has(4)) fuzz::write(options.regions = folder / "regions", second);
  if (has(7)) fuzz::write(options.requests = folder / "requests", second);
  if (has(5)) fuzz::write(settings.rates.carbon_intensity_file = folder / "grid", second);
  if (has(6)) {
    fuzz::write(folder / "gpu_records_0.json", second);
    fuzz::write(folder / "t0.txt", input);
  }
  fuzz::exercise(folder / "gpu_metrics.csv", options, settings);
  return 0;
}
