// llama2.c's export of a SentencePiece BPE model: the longest piece's length, then for each piece its
// float score, its length and its bytes. U+2581 is written as a space, and the merges are left implicit.

#include <algorithm>
#include <cmath>

#include "offered/core/map_to_vector.h"
#include "offered/io/bytes.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "text/formats/formats.h"
#include "text/models/bpe.h"

namespace grille::text {
namespace {

constexpr Token bos = 1;
constexpr Token eos = 2;
constexpr Token first_byte = 3;
constexpr Token first_text_piece = first_byte + 256;
constexpr uint32_t max_piece_bytes = 1024;

struct ScoredPiece {
  float score;
  std::string_view text;
};

template <class Number>
Number take(std::string_view& bytes, const std::filesystem::path& path) {
  if (bytes.size() < sizeof(Number)) io::fail_in(path, "the file is truncated");
  const auto number = io::load<Number>(bytes);
  bytes.remove_prefix(sizeof(Number));
  return number;
}

/// The first 259 ids are fixed. The export puts newlines around BOS and EOS, for printing.
std::string_view check_fixed_piece(Token token, std::string_view text, const std::filesystem::path& path) {
  const std::string expected = token == 0     ? "<unk>"
                               : token == bos ? "<s>"
                               : token == eos ? "</s>"
                                              : byte_piece(token - first_byte);
  if (text == expected) return text;
  if (text == fmt::format("\n{}\n", expected)) return text.substr(1, expected.size());
  io::fail_in(path, "this is not a llama2.c tokenizer: piece {} is not {}", token, expected);
}

std::vector<ScoredPiece> read_pieces(const TokenizerFile& file) {
  std::string_view rest = file.contents;
  const auto longest = take<uint32_t>(rest, file.path);
  std::vector<ScoredPiece> pieces;
  while (!rest.empty()) {
    const auto token = static_cast<Token>(pieces.size());
    const auto score = take<float>(rest, file.path);
    const auto length = take<uint32_t>(rest, file.path);
    if (length == 0 || length > std::min(longest, max_piece_bytes)) {
      io::fail_in(file.path, "this is not a llama2.c tokenizer: piece {} has {} bytes", token, length);
    }
    if (length > rest.size()) io::fail_in(file.path, "the file is truncated in piece {}", token);
    std::string_view text = rest.substr(0, length);
    rest.remove_prefix(length);
    if (token < first_text_piece) text = check_fixed_piece(token, text, file.path);
    if (std::isnan(score) || io::valid_length(text) < text.size())
      io::fail_in(file.path, "piece {} is damaged", token);
    pieces.push_back({score, text});
  }
  if (pieces.size() <= first_text_piece) {
    io::fail_in(file.path, "the file is truncated: it has only {} pieces", pieces.size());
  }
  return pieces;
}

/// Any two pieces merge if they spell a third. The highest score goes first, and equal scores tie.
std::vector<BpeRule> implied_rules(const std::vector<ScoredPiece>& pieces, const Vocabulary& vocabulary) {
  std::vector<float> scores = map_to_vector(pieces, &ScoredPiece::score);
  std::ranges::stable_sort(scores, std::greater{});
  std::vector<BpeRule> rules;
  for (Token token = first_text_piece; token < std::ssize(pieces); ++token) {
    const auto [score, text] = pieces[token];
    const uint32_t rank = std::ranges::lower_bound(scores, score, std::greater{}) - scores.begin();
    for (size_t cut = 1; cut < text.size(); ++cut) {
      const Token left = vocabulary.find(text.substr(0, cut)).value_or(0);
      if (left < first_text_piece) continue;
      const Token right = vocabulary.find(text.substr(cut)).value_or(0);
      if (right >= first_text_piece) rules.push_back({left, right, {rank, token}});
    }
  }
  return rules;
}

}  // namespace

Pipeline read_llama2c_tokenizer(const TokenizerFile& file) {
  const std::vector<ScoredPiece> pieces = read_pieces(file);
  Vocabulary vocabulary(pieces.size());
  for (Token token = 0; token < std::ssize(pieces); ++token) {
    if (!vocabulary.add(pieces[token].text, token)) {
      io::fail_in(file.path, "the piece {} is listed twice", io::quote(pieces[token].text));
    }
  }
  const std::vector<BpeRule> rules = implied_rules(pieces, vocabulary);
  return {
      .normalizer = normalizer_sequence(
          {replace_normalizer(literal_pattern(std::string(space_mark)), " "), prepend_normalizer(" ")}),
      .model = std::make_unique<Bpe>(std::move(vocabulary), rules, BpeOptions{.byte_fallback = true}),
      .special = {.bos = bos, .eos = eos, .prefix = {bos}},
      .decoder = llama_decoder(true),
      .special_ids = {0, bos, eos},
      .vocab_size = std::ssize(pieces),
  };
}

}  // namespace grille::text
