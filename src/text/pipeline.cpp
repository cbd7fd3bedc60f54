#include "text/pipeline.h"

#include <algorithm>
#include "offered/core/utf8.h"

namespace grille::text {
namespace {

std::string_view part_of(std::string_view text, ByteRange range) {
  return text.substr(range.begin, range.end - range.begin);
}

/// Where the byte at `position` of `text` lies once the text is normalized.
size_t normalized_position(const Normalizer& normalizer, std::string_view text, size_t position) {
  if (position >= text.size()) return SIZE_MAX;
  while (position > 0 && is_continuation(text[position])) --position;
  return normalizer(text.substr(0, position)).size();
}

}  // namespace

void Pipeline::encode(std::string_view text, std::span<const ByteRange> literal,
                      std::vector<Token>& tokens) const {
  const WordSink encode_word = [&](const Word& word) { model->encode(word, tokens); };
  for (const auto& [range, raw_token] : raw_matcher.split(text, literal)) {
    if (raw_token) {
      tokens.push_back(*raw_token);
      continue;
    }
    std::string_view stretch = part_of(text, range);
    std::vector<ByteRange> inner;
    for (const ByteRange& outer : literal) {
      ByteRange own{std::clamp(outer.begin, range.begin, range.end) - range.begin,
                    std::clamp(outer.end, range.begin, range.end) - range.begin};
      if (own.begin == own.end || normalized_matcher.empty()) continue;
      if (normalizer)
        own = {normalized_position(normalizer, stretch, own.begin),
               normalized_position(normalizer, stretch, own.end)};
      inner.push_back(own);
    }
    std::string normalized;
    if (normalizer) stretch = normalized = normalizer(stretch);
    for (const Segment& segment : normalized_matcher.split(stretch, inner)) {
      const Word word{part_of(stretch, segment.range), range.begin == 0 && segment.range.begin == 0};
      if (segment.token) {
        tokens.push_back(*segment.token);
      } else {
        pre_tokenizer ? pre_tokenizer(word, encode_word) : encode_word(word);
      }
    }
  }
}

void Pipeline::decode(Token token, bool keep_special, DecodeState& state, std::string& bytes) const {
  const std::optional<std::string_view> written = piece(token);
  if (!written || (!keep_special && special_ids.contains(token))) return;
  std::string spelled(*written);
  for (const DecodeStep& step : decoder) step(spelled, state);
  state.has_tokens = true;
  state.has_text = state.has_text || !spelled.empty();
  bytes += spelled;
}

std::optional<std::string_view> Pipeline::piece(Token token) const {
  const auto added = added_pieces.find(token);
  if (added != added_pieces.end()) return added->second;
  return model->vocabulary().piece(token);
}

}  // namespace grille::text
