#pragma once

#include <memory>
#include <vector>

#include "offered/io/key_reader.h"
#include "text/vocabulary.h"
#include "text/word.h"

namespace grille::text {

/// Spells a word in the pieces of a vocabulary.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;

  /// Appends to `tokens`. Any number of threads may call it at once.
  virtual void encode(const Word& word, std::vector<Token>& tokens) const = 0;
  virtual const Vocabulary& vocabulary() const = 0;
};

/// Reads the "model" of tokenizer.json.
std::unique_ptr<SubwordModel> read_subword_model(const io::KeyReader& description);

/// Reads an object that maps pieces to ids.
Vocabulary read_vocabulary(const io::KeyReader& pieces);

/// The id of the piece that a model's "unk_token" names.
Token read_unknown(const io::KeyReader& piece, const Vocabulary& vocabulary);

std::unique_ptr<SubwordModel> read_unigram(const io::KeyReader& description);
std::unique_ptr<SubwordModel> read_word_piece(const io::KeyReader& description);
std::unique_ptr<SubwordModel> read_bpe(const io::KeyReader& description);

std::unique_ptr<SubwordModel> read_word_level(const io::KeyReader& description);

}  // namespace grille::text
