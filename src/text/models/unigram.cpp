#include <algorithm>

#include "offered/core/utf8.h"
#include "text/models/subword_model.h"

namespace grille::text {
namespace {

/// The spelling with the highest sum of scores, by Viterbi's algorithm.
class Unigram final : public SubwordModel {
 public:
  explicit Unigram(const io::KeyReader& description) {
    description.allow_only({"vocab", "unk_id", "byte_fallback"});
    falls_back_ = description["byte_fallback"].flag(false);
    const std::vector<io::KeyReader> entries = description["vocab"].items();
    if (entries.empty()) description["vocab"].refuse("is empty");
    vocabulary_ = Vocabulary(entries.size());
    for (const io::KeyReader& entry : entries) {
      const auto [piece, score] = entry.pair();
      if (piece.text().size() > 1024) piece.refuse("is longer than 1024 bytes");
      if (!vocabulary_.add(piece.text(), static_cast<Token>(scores_.size()))) piece.refuse("is listed twice");
      scores_.push_back(score.real());
      longest_ = std::max(longest_, piece.text().size());
    }
    unknown_ = static_cast<Token>(description["unk_id"].integer(0, std::ssize(entries) - 1));
    unknown_score_ = std::ranges::min(scores_) - 10;
  }

  void encode(const Word& word, std::vector<Token>& tokens) const override {
    struct Step {
      double score = 0;
      size_t begin = 0;
      Token token = -1;
    };
    const std::string_view text = word.text;
    std::vector<Step> best(text.size() + 1);  // the last step of the best spelling up to each byte
    for (size_t begin = 0; begin < text.size(); next_character(text, begin)) {
      for (size_t end = begin, characters = 0;
           end < text.size() && (characters == 0 || end - begin < longest_); ++characters) {
        next_character(text, end);
        const std::optional<Token> token = vocabulary_.find(text.substr(begin, end - begin));
        if (!token && characters > 0) continue;
        const double score = best[begin].score + (token ? scores_[*token] : unknown_score_);
        if (best[end].token < 0 || score > best[end].score)
          best[end] = {score, begin, token.value_or(unknown_)};
      }
    }
    const auto first = std::ssize(tokens);
    for (size_t end = text.size(), begin = 0; end > 0; end = begin) {
      const Token token = best[end].token;
      for (begin = best[end].begin; token == unknown_ && begin > 0 && best[begin].token == unknown_;)
        begin = best[begin].begin;
      const auto byte_token = [&](char byte) { return vocabulary_.find(byte_piece(byte)); };
      const std::string_view piece = text.substr(begin, end - begin);
      if (token != unknown_ || !falls_back_ ||
          !std::ranges::all_of(piece, [&](char byte) { return byte_token(byte).has_value(); })) {
        tokens.push_back(token);
        continue;
      }
      std::transform(piece.rbegin(), piece.rend(), std::back_inserter(tokens),
                     [&](char byte) { return *byte_token(byte); });
    }
    std::reverse(tokens.begin() + first, tokens.end());
  }

 private:
  std::vector<double> scores_;
  size_t longest_ = 0;
  bool falls_back_ = false;  // on bytes
  double unknown_score_ = 0;
};

}  // namespace

std::unique_ptr<SubwordModel> read_unigram(const io::KeyReader& description) {
  return std::make_unique<Unigram>(description);
}

}  // namespace grille::text
