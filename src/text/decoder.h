#pragma once

#include <functional>
#include <string>
#include <vector>

#include "grille/text/decode_state.h"
#include "offered/io/key_reader.h"

namespace grille::text {

/// Rewrites one piece toward the bytes that it spells. No step looks ahead, so text is never taken back.
using DecodeStep = std::function<void(std::string& piece, DecodeState&)>;
using Decoder = std::vector<DecodeStep>;

/// Reads the "decoder" of tokenizer.json, which may be null.
Decoder read_decoder(const io::KeyReader& description);

/// Spells U+2581 as a space and <0xNN> as its byte. `strip_space` drops one space from the text's start.
Decoder llama_decoder(bool strip_space);

}  // namespace grille::text
