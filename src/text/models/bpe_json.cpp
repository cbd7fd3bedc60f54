#include "offered/io/message.h"
#include "text/models/bpe.h"

namespace grille::text {
namespace {

/// A merge is written "left right" or ["left", "right"].
std::pair<std::string_view, std::string_view> halves_of(const io::KeyReader& merge) {
  if (!merge.is_text()) {
    const auto [left, right] = merge.pair();
    return {left.text(), right.text()};
  }
  const std::string_view text = merge.text();
  const size_t space = text.find(' ');
  if (space == text.npos || space != text.rfind(' ')) merge.refuse("must be two pieces with a space between");
  return {text.substr(0, space), text.substr(space + 1)};
}

std::vector<BpeRule> read_rules(const io::KeyReader& list, const Vocabulary& vocabulary, size_t prefix_size) {
  const std::vector<io::KeyReader> merges = list.items();
  std::vector<BpeRule> rules;
  rules.reserve(merges.size());
  std::string joined;
  for (const io::KeyReader& merge : merges) {
    // The header of merges.txt is copied into some files.
    if (merge.is_text() && merge.text().starts_with("#version")) continue;
    const auto [left, right] = halves_of(merge);
    if (left.empty() || right.size() <= prefix_size) merge.refuse("has an empty piece");
    const auto token_of = [&](std::string_view piece) {
      const std::optional<Token> token = vocabulary.find(piece);
      if (!token) merge.refuse(fmt::format("needs {}, which is not in the vocabulary", io::quote(piece)));
      return *token;
    };
    const auto rank = static_cast<uint32_t>(rules.size());
    rules.push_back({token_of(left),
                     token_of(right),
                     {rank, token_of(joined.assign(left).append(right.substr(prefix_size)))}});
  }
  return rules;
}

}  // namespace

std::unique_ptr<SubwordModel> read_bpe(const io::KeyReader& description) {
  description.allow_only({"vocab", "merges", "dropout", "unk_token", "continuing_subword_prefix",
                          "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges"});
  if (const io::KeyReader dropout = description["dropout"]; !dropout.is_null() && dropout.real() != 0) {
    dropout.refuse("is not supported. Set it to null.");
  }
  BpeOptions options{.fuse_unknown = description["fuse_unk"].flag(false),
                     .byte_fallback = description["byte_fallback"].flag(false),
                     .ignore_merges = description["ignore_merges"].flag(false),
                     .prefix = std::string(description["continuing_subword_prefix"].text("")),
                     .suffix = std::string(description["end_of_word_suffix"].text(""))};
  if (!description["unk_token"].is_null()) options.unknown = description["unk_token"].text();
  Vocabulary vocabulary = read_vocabulary(description["vocab"]);
  const std::vector<BpeRule> rules = read_rules(description["merges"], vocabulary, options.prefix.size());
  return std::make_unique<Bpe>(std::move(vocabulary), rules, std::move(options));
}

}  // namespace grille::text
