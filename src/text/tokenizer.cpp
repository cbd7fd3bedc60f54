#include "grille/text/tokenizer.h"

#include <algorithm>
#include <array>

#include "offered/core/fail.h"
#include "offered/io/strings.h"
#include "text/formats/formats.h"

namespace grille {
namespace {

/// Leaves room for a text to triple when it is normalized, within the 32-bit offsets of ICU.
constexpr size_t max_text_bytes = size_t{512} << 20;

void check(std::string_view input, const EncodeOptions& options) {
  if (input.size() > max_text_bytes) {
    fail("tokenizer: the text has {} bytes, over the limit of {}. Encode it in parts.", input.size(),
         max_text_bytes);
  }
  if (const size_t valid = io::valid_length(input); valid < input.size()) {
    fail("tokenizer: the text is not valid UTF-8 at byte {} (0x{:02X}). Convert it to UTF-8.", valid,
         static_cast<uint8_t>(input[valid]));
  }
  for (const ByteRange& range : options.literal) {
    if (range.begin > range.end)
      fail("tokenizer: a literal range begins at {}, past its end at {}.", range.begin, range.end);
  }
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const text::Pipeline> pipeline)
    : pipeline_(std::move(pipeline)),
      reads_special_tokens_(pipeline_->reads_special_tokens),
      chat_templates_(pipeline_, &pipeline_->chat_templates) {}

Tokenizer Tokenizer::load(const std::string& source, const Observer& observer) {
  return Tokenizer(std::make_shared<const text::Pipeline>(text::load_pipeline(source, observer)));
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  check(text, options);
  std::vector<Token> tokens;
  tokens.reserve(text.size() / 3 + 8);
  const auto add_special = [&](const std::vector<Token>& added) {
    if (options.add_special_tokens) tokens.insert(tokens.end(), added.begin(), added.end());
  };
  add_special(special().prefix);
  const bool all_literal = options.all_literal || !pipeline_->match_special_tokens;
  std::vector<ByteRange> literal = all_literal ? std::vector<ByteRange>{{0, text.size()}} : options.literal;
  if (reads_special_tokens_) literal.clear();
  pipeline_->encode(text, literal, tokens);
  add_special(special().suffix);
  return tokens;
}

std::vector<PlacedToken> Tokenizer::encode_with_offsets(std::string_view text) const {
  check(text, {});
  if (!pipeline_->has_offsets)
    fail(
        "tokenizer: only a tokenizer.json or a vocab.txt tells where each token lies. transformers' "
        "save_pretrained writes one.");
  const ByteRange all{0, text.size()};
  return pipeline_->place(text, std::span(&all, reads_special_tokens_ ? 0 : 1));
}

Joined Tokenizer::join(std::span<const Token> first, std::optional<std::span<const Token>> second,
                       int64_t length) const {
  using text::PairPart;
  std::vector<PairPart> parts = second ? pipeline_->pair : std::vector<PairPart>();
  for (int64_t segment = 0, count = !parts.empty() ? 0 : second ? 2 : 1; segment < count; ++segment) {
    for (const Token token : special().prefix) parts.push_back({token, segment});
    parts.push_back({segment == 0 ? PairPart::first : PairPart::second, segment});
    for (const Token token : special().suffix) parts.push_back({token, segment});
  }
  const int64_t added = std::ranges::count_if(parts, [](PairPart part) { return part.token >= 0; });
  if (length <= added)
    fail("tokenizer: a length of {} leaves no room beside its {} special tokens.", length, added);
  const auto room = static_cast<size_t>(length - added);
  std::array texts = {first, second.value_or(std::span<const Token>())};
  Joined joined{.is_cut = texts[0].size() + texts[1].size() > room};
  if (joined.is_cut) {
    const size_t shorter = texts[0].size() > texts[1].size() ? 1 : 0;
    const size_t kept = std::min(texts[shorter].size(), room / 2);
    for (const size_t own : {0, 1}) {
      const size_t count = own == shorter ? kept : room - kept;
      texts[own] = pipeline_->cuts_left ? texts[own].last(count) : texts[own].first(count);
    }
  }
  for (const PairPart& part : parts) {
    const std::span<const Token> own =
        part.token >= 0 ? std::span(&part.token, 1) : texts[part.token == PairPart::first ? 0 : 1];
    joined.tokens.insert(joined.tokens.end(), own.begin(), own.end());
    if (second) joined.segments.resize(joined.tokens.size(), part.segment);
  }
  return joined;
}

std::optional<int64_t> Tokenizer::max_length() const {
  return pipeline_->max_length;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool keep_special) const {
  std::string bytes;
  text::DecodeState state;
  for (const Token token : tokens) pipeline_->decode(token, keep_special, state, bytes);
  return bytes;
}

int64_t Tokenizer::vocab_size() const {
  return pipeline_->vocab_size;
}

bool Tokenizer::is_special(Token token) const {
  return pipeline_->special_ids.contains(token);
}

std::optional<ByteRange> Tokenizer::find_special(std::string_view text) const {
  for (const text::TokenMatcher* matcher : {&pipeline_->raw_matcher, &pipeline_->normalized_matcher}) {
    for (const auto& [range, token] : matcher->split(text, {})) {
      if (token && is_special(*token)) return range;
    }
  }
  return std::nullopt;
}

Tokenizer Tokenizer::reading_special_tokens(bool reads) const {
  Tokenizer copy = *this;
  copy.reads_special_tokens_ = reads;
  return copy;
}

std::vector<std::string> Tokenizer::special_spellings() const {
  std::vector<std::string> spellings;
  spellings.reserve(pipeline_->special_ids.size());
  for (const Token token : pipeline_->special_ids)
    spellings.emplace_back(pipeline_->piece(token).value_or(""));
  return spellings;
}

Tokenizer Tokenizer::with_chat_template(std::string source) const {
  Tokenizer copy = *this;
  copy.chat_templates_ = std::make_shared<ChatTemplates>(
      ChatTemplates{{{"default", std::move(source)}}, chat_templates_->variables});
  return copy;
}

const SpecialTokens& Tokenizer::special() const {
  return pipeline_->special;
}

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
