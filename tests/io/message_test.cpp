#include "offered/io/message.h"

#include <gtest/gtest.h>

namespace grille::io {
namespace {

TEST(Messages, KeepAFilesBytesFromActingOnTheTerminal) {
  EXPECT_EQ(quote("é\n\x1b[0m\xff"), "'é\\n\\x1b[0m\\xff'");
  EXPECT_EQ(quote(std::string(79, 'a') + "éé"), "'" + std::string(79, 'a') + "...'");
  const std::string right_to_left_override = {'\xe2', '\x80', '\xae'};
  EXPECT_EQ(printable("a" + right_to_left_override + "b\u2013"), "a\\xe2\\x80\\xaeb\u2013");
}

TEST(Messages, CarryAnOptionAsDataForEachFrontEndToSpell) {
  try {
    fail_in("--format\n", "line {}: pass {} or {}.", 3, option("format", "csv"), option("limit"));
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "--format\\n: line 3: pass `format=\"csv\"` or `limit`.");
    const OptionSpelling as_flag = [](const NamedOption& named) { return "--" + named.name; };
    EXPECT_EQ(compose("arm: {}", error.message()).spelled(as_keys_of("data", "format", as_flag)),
              "arm: --format\\n: line 3: pass data.format=csv or --limit.");
  }
}

}  // namespace
}  // namespace grille::io
