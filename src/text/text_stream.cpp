#include "grille/text/tokenizer.h"
#include "offered/io/strings.h"
#include "text/pipeline.h"

namespace grille {

TextStream::TextStream(Tokenizer tokenizer, std::span<const Token> context)
    : tokenizer_(std::move(tokenizer)) {
  for (const Token token : context) push(token);
}

std::string TextStream::push(Token token) {
  tokenizer_.pipeline_->decode(token, false, state_, held_);
  return io::take_characters(held_);
}

std::string TextStream::finish() {
  if (held_.empty()) return {};
  held_.clear();
  return "\uFFFD";
}

}  // namespace grille
