// Shows a tokenizer to the Python tests: `tokenizer_probe SOURCE < request.json`.
// The request may hold "texts" to encode, "literal" to take them all as a user's, "ids" to decode,
// texts to be "placed", and "pairs" of two texts and a length.

#include <iostream>
#include <nlohmann/json.hpp>

#include "grille/core/error.h"
#include "grille/text/tokenizer.h"

namespace {

using grille::Token;
using nlohmann::json;

json answer(const std::string& source, const json& request) {
  json reply = {{"warnings", json::array()}, {"ids", json::array()}};
  const grille::Observer observer{.on_warning = [&](const std::string& line) { reply["warnings"] += line; }};
  const grille::Tokenizer tokenizer = grille::Tokenizer::load(source, observer);
  const auto id_or_null = [](std::optional<Token> token) { return token ? json(*token) : json(); };
  reply["bos"] = id_or_null(tokenizer.special().bos);
  reply["eos"] = id_or_null(tokenizer.special().eos);
  reply["pad"] = id_or_null(tokenizer.special().pad);
  reply["vocab_size"] = tokenizer.vocab_size();

  const grille::EncodeOptions options{.literal = {{0, request.value("literal", false) ? SIZE_MAX : 0}}};
  for (const json& text : request.value("texts", json::array())) {
    reply["ids"] += tokenizer.encode(text.get<std::string>(), options);
  }
  for (const json& text : request.value("placed", json::array())) {
    json& offsets = reply["offsets"].emplace_back(json::array());
    for (const grille::PlacedToken& own : tokenizer.encode_with_offsets(text.get<std::string>()))
      offsets += json::array({own.token, own.range.begin, own.range.end});
  }
  for (const json& pair : request.value("pairs", json::array())) {
    const auto tokens = [&](int index) { return tokenizer.encode(pair[index].get<std::string>(), {false}); };
    const grille::Joined joined = tokenizer.join(tokens(0), tokens(1), pair[2]);
    reply["joined"] += json::array({joined.tokens, joined.segments});
  }
  for (const json& row : request.value("ids", json::array())) {
    const auto tokens = row.get<std::vector<Token>>();
    reply["decoded"] += tokenizer.decode(tokens);
    reply["decoded_with_special"] += tokenizer.decode(tokens, true);
    grille::TextStream stream(tokenizer, {});
    std::string streamed;
    for (const Token token : tokens) streamed += stream.push(token);
    reply["streamed"] += streamed + stream.finish();
  }
  return reply;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw grille::Error("usage: tokenizer_probe SOURCE < request.json");
  std::ios::sync_with_stdio(false);
  std::cout
      << answer(arguments[1], json::parse(std::cin)).dump(-1, ' ', false, json::error_handler_t::replace);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return dynamic_cast<const grille::Error*>(&error) != nullptr ? 2 : 3;
}
