#include "text/formats/formats.h"

namespace grille::text {
namespace {

/// The template for pairs of texts is not read, as texts are encoded singly.
void read_template(const io::KeyReader& description, int64_t vocab_size, SpecialTokens& special) {
  description.allow_only({"single", "pair", "special_tokens"});
  int texts = 0;
  for (const io::KeyReader& part : description["single"].items()) {
    if (!part["Sequence"].is_null()) {
      if (part["Sequence"]["id"].text() != "A") part["Sequence"]["id"].refuse_value();
      ++texts;
      continue;
    }
    const io::KeyReader name = part["SpecialToken"]["id"];
    if (name.text().empty()) name.refuse("is empty");
    for (const io::KeyReader& id : description["special_tokens"][name.text()]["ids"].items()) {
      (texts == 0 ? special.prefix : special.suffix).push_back(id.integer(0, vocab_size - 1));
    }
  }
  if (texts != 1) description["single"].refuse("must hold the text exactly once");
}

}  // namespace

void read_post_processor(const io::KeyReader& description, int64_t vocab_size, SpecialTokens& special) {
  if (description.is_null()) return;
  const io::KeyReader type = description["type"];
  const std::string_view name = type.text();
  if (name == "ByteLevel") {
    description.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});  // they move only offsets
  } else if (name == "Sequence") {
    description.allow_only({"processors"});
    for (const io::KeyReader& step : description["processors"].items())
      read_post_processor(step, vocab_size, special);
  } else if (!special.prefix.empty() || !special.suffix.empty()) {
    description.refuse("is not supported after another step that adds tokens");
  } else if (name == "TemplateProcessing") {
    read_template(description, vocab_size, special);
  } else if (name == "BertProcessing" || name == "RobertaProcessing") {
    description.allow_only({"cls", "sep", "add_prefix_space", "trim_offsets"});
    special.prefix.push_back(description["cls"].pair().second.integer(0, vocab_size - 1));
    special.suffix.push_back(description["sep"].pair().second.integer(0, vocab_size - 1));
  } else {
    type.refuse_value();
  }
}

}  // namespace grille::text
