#include "control/tuning_host.h"

#include "base/json.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline control_folder {

std::vector<nlohmann::json> from_all_ranks(const Gather& gather,
                                           const std::function<Json()>& make) {
  Json sent;
  try {
    sent = make();
  } catch (const Error& error) {
    sent = {{"error", error.cause()}, {"remedy", error.remedy()}};
  }
  std::vector<nlohmann::json> all;
  for (const std::string& message : gather(dump(sent))) {
    const nlohmann::json& json = all.emplace_back(parse_json(message));
    if (json.contains("error")) throw Error(json.at("error"), json.at("remedy"));
  }
  return all;
}

}  // namespace joulemark::detail::inline control_folder
