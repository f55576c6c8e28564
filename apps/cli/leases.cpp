#include <pwd.h>

#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "commands.h"
#include "console.h"
#include "wire/link.h"

namespace joulemark::cli {
namespace {

using detail::Request;

std::string user_named(unsigned id) {
  const passwd* user = getpwuid(id);
  return user != nullptr ? user->pw_name : std::to_string(id);
}

detail::Row lease_row(const nlohmann::json& lease) {
  const auto amount = [&](const char* key, const char* unit) {
    return lease.at(key).is_null() ? "" : detail::text("{} {}", lease.at(key).get<int>(), unit);
  };
  return {lease.at("id"),
          user_named(lease.at("user")),
          lease.at("process").dump(),
          detail::duration_text(Seconds(lease.at("seconds").get<double>())),
          amount("watts", "W"),
          amount("megahertz", "MHz"),
          lease.at("gpu")};
}

}  // namespace

int leases_command(const Arguments& arguments) {
  using namespace std::chrono_literals;
  detail::Link link(detail::daemon_socket());
  const nlohmann::json leases = link.ask({Request::Verb::leases}, 10s).at("leases");
  if (const auto gpu = arguments.option("revoke")) {
    for (const auto& lease : leases) {
      if (lease.at("id") != *gpu && lease.at("gpu") != *gpu) continue;
      link.ask({Request::Verb::revoke, lease.at("gpu")}, 20s);
      print(detail::text("The lease of {} has ended.\n", *gpu));
      return 0;
    }
    throw Error("nobody holds " + detail::in_quotes(*gpu), "See `joulemark leases`");
  }
  detail::Table table{{{"GPU", "user", "process", "held for", "limit", "clock", "key"}}, "llrrrrl"};
  for (const auto& lease : leases) table.rows.push_back(lease_row(lease));
  print(leases.empty() ? "Nobody holds a lease.\n" : table_text(table));
  return 0;
}

}  // namespace joulemark::cli
