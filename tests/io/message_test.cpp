#include "io/message.h"

#include <gtest/gtest.h>

namespace grille::io {
namespace {

TEST(Messages, KeepAFilesBytesFromActingOnTheTerminal) {
  EXPECT_EQ(quote("é\n\x1b[0m\xff"), "'é\\n\\x1b[0m\\xff'");
  EXPECT_EQ(quote(std::string(79, 'a') + "éé"), "'" + std::string(79, 'a') + "...'");
  const std::string right_to_left_override = {'\xe2', '\x80', '\xae'};
  EXPECT_EQ(printable("a" + right_to_left_override + "b\u2013"), "a\\xe2\\x80\\xaeb\u2013");
}

}  // namespace
}  // namespace grille::io
