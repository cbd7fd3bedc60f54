#include "io/message.h"
#include "text/models/bpe.h"

namespace grille::text {
namespace {

/// A merge is written "left right" or ["left", "right"].
std::pair<std::string_view, std::string_view> halves_of(JsonValue merge) {
  if (!merge.is_string()) {
    const auto [left, right] = merge.pair();
    return {left.string(), right.string()};
  }
  const std::string_view text = merge.string();
  const size_t space = text.find(' ');
  if (space == text.npos || space != text.rfind(' ')) merge.refuse("must be two pieces with a space between");
  return {text.substr(0, space), text.substr(space + 1)};
}

std::vector<BpeRule> read_rules(JsonValue list, const Vocabulary& vocabulary) {
  const std::vector<JsonValue> merges = list.items();
  std::vector<BpeRule> rules;
  rules.reserve(merges.size());
  std::string joined;
  for (const JsonValue& merge : merges) {
    // The header of merges.txt is copied into some files.
    if (merge.is_string() && merge.string().starts_with("#version")) continue;
    const auto [left, right] = halves_of(merge);
    if (left.empty() || right.empty()) merge.refuse("has an empty piece");
    const auto token_of = [&](std::string_view piece) {
      const std::optional<Token> token = vocabulary.find(piece);
      if (!token) merge.refuse(fmt::format("needs {}, which is not in the vocabulary", io::quote(piece)));
      return *token;
    };
    const auto rank = static_cast<uint32_t>(rules.size());
    rules.push_back({token_of(left), token_of(right), {rank, token_of(joined.assign(left).append(right))}});
  }
  return rules;
}

}  // namespace

std::unique_ptr<SubwordModel> read_bpe(JsonValue description) {
  description.allow_only({"vocab", "merges", "dropout", "unk_token", "continuing_subword_prefix",
                          "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges"});
  if (const JsonValue dropout = description["dropout"]; !dropout.is_null() && !dropout.is_zero()) {
    dropout.refuse("is not supported. Set it to null.");
  }
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!description[affix].string_or("").empty()) description[affix].refuse_unsupported();
  }
  BpeOptions options{.fuse_unknown = description["fuse_unk"].boolean_or(false),
                     .byte_fallback = description["byte_fallback"].boolean_or(false),
                     .ignore_merges = description["ignore_merges"].boolean_or(false)};
  if (!description["unk_token"].is_null()) options.unknown = description["unk_token"].string();
  Vocabulary vocabulary = read_vocabulary(description["vocab"]);
  const std::vector<BpeRule> rules = read_rules(description["merges"], vocabulary);
  return std::make_unique<Bpe>(std::move(vocabulary), rules, std::move(options));
}

}  // namespace grille::text
