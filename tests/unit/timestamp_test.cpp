#include "textio/timestamp.h"

#include <gtest/gtest.h>

namespace joulemark::detail {
namespace {

TEST(Timestamps, EverySpellingOfOneMomentGivesThatMoment) {
  for (const char* cell :
       {"2024-03-04T12:10:10Z", "2024/03/04 12:10:10.000", "20240304 12:10:10", "20240304121010",
        "2024-03-04 12:10:10 America/New_York", "Mon Mar  4 12:10:10 AMT 2024",
        "Mon Mar 4 13:10:10 2024 +0100", "2024-03-04 07:10:10 EST-0500",
        "2024-03-04T17:40:10+05:30", "Mon. 03/04/2024 12:10:10", "3/4/24 1:10:10 p.m. +01",
        "1:10:10 03/04/2024 PM UTC+1", "04.03.2024 12:10:10,0", "04MAR2024 12:10:10",
        "lun. 4 mars 2024 12:10:10 CET", "2024-March-04 12:10:10", "2024-03-03 24:10:10 -12:00",
        "1709554210", "1709554210000"}) {
    const auto read = parse_timestamp(cell, DateOrder::month_first);
    EXPECT_EQ(read.value_or(Timestamp{}).time, 1'709'554'210s) << cell;
  }
}

TEST(Timestamps, WhatIsNoMomentIsRefused) {
  for (const char* cell : {"2024-02-30 12:00", "2024-03 12:00", "2024-03-04 25:00", "12:00:00",
                           "2024-03-04 12:00:75", "2024-03-04 12:00 +99", "1 2 3 4 12:00", "a:b"})
    EXPECT_FALSE(parse_timestamp(cell, DateOrder::month_first)) << cell;
}

}  // namespace
}  // namespace joulemark::detail
