#include "text/pipeline.h"

#include <algorithm>

#include "offered/core/utf8.h"
#include "offered/io/strings.h"

namespace grille::text {
namespace {

std::string_view part_of(std::string_view text, ByteRange range) {
  return text.substr(range.begin, range.end - range.begin);
}

/// Where the byte at `position` of `text` lies once the text is normalized.
size_t normalized_position(const Normalizer& normalizer, std::string_view text, size_t position) {
  if (position >= text.size()) return SIZE_MAX;
  while (position > 0 && is_continuation(text[position])) --position;
  return normalizer(text.substr(0, position), nullptr).size();
}

}  // namespace

template <class OnAdded>
void Pipeline::split(std::string_view text, std::span<const ByteRange> literal, bool is_placed,
                     const WordSink& on_word, OnAdded on_added) const {
  for (const auto& [range, raw_token] : raw_matcher.split(text, literal)) {
    if (raw_token) {
      on_added(*raw_token, range);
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
    Origins origins;
    if (normalizer)
      stretch = normalized = normalizer(stretch, is_placed ? &origins : nullptr);
    else if (is_placed)
      character_normalizer([](char32_t own, std::string& copy) { io::append_character(copy, own); })(
          stretch, &origins);
    for (ByteRange& origin : origins) origin = {range.begin + origin.begin, range.begin + origin.end};
    const Word whole{stretch, range.begin == 0, is_placed ? origins.data() : nullptr};
    for (const Segment& segment : normalized_matcher.split(stretch, inner)) {
      const Word word = whole.part(segment.range.begin, segment.range.end);
      if (segment.token) {
        on_added(
            *segment.token,
            is_placed ? ByteRange{word.origins[0].begin, word.origins[word.text.size() - 1].end} : range);
      } else {
        pre_tokenizer ? pre_tokenizer(word, on_word) : on_word(word);
      }
    }
  }
}

void Pipeline::encode(std::string_view text, std::span<const ByteRange> literal,
                      std::vector<Token>& tokens) const {
  split(
      text, literal, false, [&](const Word& word) { model->encode(word, tokens); },
      [&](Token token, ByteRange) { tokens.push_back(token); });
}

std::vector<PlacedToken> Pipeline::place(std::string_view text, std::span<const ByteRange> literal) const {
  std::vector<PlacedToken> placed;
  split(
      text, literal, true, [&](const Word& word) { model->place(word, placed); },
      [&](Token token, ByteRange range) { placed.push_back({token, range}); });
  for (PlacedToken& each : placed) {
    auto& [begin, end] = each.range;
    const bool is_added_space = keeps_first_space && begin == 0 && !text.starts_with("  ");
    while (trims_offsets && !is_added_space && begin < end && text[begin] == ' ') ++begin;
    while (trims_offsets && begin < end && text[end - 1] == ' ') --end;
    if (!model->marks_subwords())
      each.continues_word = begin > 0 && text.substr(begin - 1, 2).find(' ') == text.npos;
    if (special_ids.contains(each.token)) each.continues_word = false;  // the unknown one
  }
  return placed;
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
