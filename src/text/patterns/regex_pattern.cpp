#include <unicode/regex.h>

#include <memory>

#include "offered/io/message.h"
#include "text/patterns/pattern.h"

namespace grille::text {
namespace {

constexpr size_t max_expression_bytes = 4096;

UErrorCode find_matches(const icu::RegexPattern& compiled, std::string_view text, const MatchSink& sink) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer input(utext_openUTF8(nullptr, text.data(), text.size(), &status));
  const std::unique_ptr<icu::RegexMatcher> matcher(compiled.matcher(status));
  if (U_FAILURE(status)) return status;
  matcher->reset(input.getAlias());
  // A long run can save a state for each character, which the default stack of 8 MB cannot hold. The limit
  // on steps, in units of 10,000, is what stops an expression that backtracks without end.
  matcher->setStackLimit(0, status);
  matcher->setTimeLimit(1000 + text.size() / 50, status);
  for (int64_t previous_end = -1; matcher->find(status);) {
    const int64_t end = matcher->end64(status);
    // Oniguruma skips an empty match that touches the one before it.
    if (end > previous_end) sink(matcher->start64(status), end);
    previous_end = end;
  }
  return status;
}

}  // namespace

Pattern regex_pattern(const io::KeyReader& expression) {
  if (expression.text().size() > max_expression_bytes) {
    expression.refuse(fmt::format("is longer than {} bytes", max_expression_bytes));
  }
  UErrorCode status = U_ZERO_ERROR;
  // In Ruby's syntax, ^ and $ always match at lines, and only \n ends a line.
  const std::shared_ptr<const icu::RegexPattern> compiled(icu::RegexPattern::compile(
      icu::UnicodeString::fromUTF8(to_icu_syntax(expression)), UREGEX_MULTILINE | UREGEX_UNIX_LINES, status));
  if (U_FAILURE(status)) expression.refuse(fmt::format("cannot be compiled: {}", u_errorName(status)));
  return [compiled, shown = io::quote(expression.text())](std::string_view text, const MatchSink& sink) {
    const UErrorCode outcome = find_matches(*compiled, text, sink);
    if (U_FAILURE(outcome)) {
      fail("tokenizer: the expression {} failed on this text: {}", shown, u_errorName(outcome));
    }
  };
}

}  // namespace grille::text
