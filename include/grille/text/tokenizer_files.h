#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "grille/core/observer.h"

/// Tokenizers as the files of a folder that `Tokenizer::load` and transformers both open.
namespace grille {

/// Contents by name.
using TokenizerFiles = std::map<std::string, std::string>;

/// Calls its argument on each stretch of a corpus.
using TextSource = std::function<void(const std::function<void(std::string_view)>&)>;

/// `source` is what `Tokenizer::load` takes. The files mean the same beside any model's config.
TokenizerFiles copy_tokenizer(const std::string& source, const Observer& observer = {});

/// Token n is the byte n, and 256 is EOS.
TokenizerFiles bytes_tokenizer();

/// The tokens "0" and "1", between white space, and no others.
TokenizerFiles bits_tokenizer();

/// Words and single punctuation marks, the commonest first, after [PAD], [UNK], [CLS], [SEP] and [MASK]. If
/// it `wraps`, a text lies between [CLS] and [SEP].
TokenizerFiles words_tokenizer(const TextSource& corpus, int64_t most_tokens, bool lowercase, bool wraps);

/// A SentencePiece BPE model that keeps white space and falls back on bytes, as Llama's does. It learns from
/// an even sample of the corpus, and has fewer tokens if that is too small for them.
TokenizerFiles sentencepiece_tokenizer(const TextSource& corpus, int64_t most_tokens);

/// grille's own key in tokenizer_config.json: `Tokenizer::reads_special_tokens`.
inline constexpr const char* special_tokens_key = "grille_special_tokens";

}  // namespace grille
