#include "setting_tuning/curve_cache.h"

#include "base/text.h"
#include "support.h"

namespace joulemark::detail {
namespace {

TEST(CurveCache, AnOldEntryStillMatchesItsCommandAndLosesItsSecretWhenRewritten) {
  const CurveCache old(R"({"format": "joulemark-power-limits", "version": 1, "entries": [
      {"gpus": "1 x A40", "workload": "train --hf-token=s3cr3t",
       "measurements": [{"power_limit": 300, "energy": 90, "time": 0.3}]}]})");
  const CurveKey key{"1 x A40", hashed_workload("train --hf-token=s3cr3t")};
  const CurveKey other{"1 x A40", hashed_workload("evaluate --quickly")};
  const Ladder limits(Knob::limit, {300});
  EXPECT_TRUE(old.find(key, limits));
  EXPECT_FALSE(old.find(other, limits));

  const std::string content =
      old.with(other, old.find(key, limits).value_or(StoredCurve{}).points).value_or("");
  EXPECT_FALSE(contains(content, "s3cr3t") || contains(content, "--quickly")) << content;
  EXPECT_TRUE(CurveCache(content).find(key, limits));
  EXPECT_TRUE(CurveCache(content).find(other, limits));
}

}  // namespace
}  // namespace joulemark::detail
