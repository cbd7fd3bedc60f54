// either := both ('|' both)*
// both   := atom ('&' atom)*
// atom   := '~' atom | '(' either ')' | name ['(' [[name '='] value, ...] ')']
// value  := integer | 'prompt' | 'true' | 'false' | string | '[' [value, ...] ']' | either

#include "grille/mask/parse.h"

#include <cctype>
#include <charconv>

#include "mask/language/prompt.h"
#include "mask/language/vocabulary.h"
#include "mask/node.h"
#include "offered/core/fail.h"
#include "offered/core/nearest.h"
#include "offered/core/utf8.h"

namespace grille {
namespace {

using masks::Value;
using masks::Word;

size_t characters_in(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string signature(const Word& word) {
  return fmt::format("{}({})", word.name, fmt::join(word.parameters, ", "));
}

class Parser {
 public:
  Parser(std::string_view text, const ArrayLoader& load_array, std::optional<int64_t> prompt = {})
      : text_(text), load_array_(load_array), prompt_(prompt) {}

  Mask parse() {
    Mask mask = either();
    skip_spaces();
    if (at_ < text_.size()) reject(at_, "expected '&', '|' or the end of the mask.");
    if (!prompt_at_ || prompt_) return mask;
    if (mask.length())
      reject(*prompt_at_,
             "a mask that follows the prompt is for one example of any length, so it can hold no data. Give "
             "each document a mask with its own number.");
    return masks::following_prompt(mask);
  }

 private:
  [[noreturn]] void reject(size_t offset, std::string_view cause) const {
    throw MaskSyntaxError(text_, offset, cause);
  }

  // A mask that refuses its arguments is reported at its own place in the text.
  template <class Build>
  Mask build_at(size_t offset, Build build) const {
    try {
      return build();
    } catch (const MaskSyntaxError&) {
      throw;
    } catch (const Error& error) {
      std::string_view cause = error.what();
      if (cause.starts_with("mask: ")) cause.remove_prefix(6);
      reject(offset, cause);
    }
  }

  template <class Read>
  auto nested(Read read) {
    if (++depth_ > masks::deepest_nesting)
      reject(at_, fmt::format("it is nested more than {} deep.", masks::deepest_nesting));
    auto result = read();
    --depth_;
    return result;
  }

  void skip_spaces() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
  }

  unsigned char peek() {
    skip_spaces();
    return at_ < text_.size() ? text_[at_] : 0;
  }

  bool take(unsigned char symbol) {
    if (peek() != symbol) return false;
    ++at_;
    return true;
  }

  std::string_view name() {
    if (std::isalpha(peek()) == 0) return {};
    const size_t start = at_;
    while (at_ < text_.size() &&
           (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 || text_[at_] == '_'))
      ++at_;
    return text_.substr(start, at_ - start);
  }

  /// Operands that `read` gives, with `symbol` between each two.
  template <class Join>
  Mask chain(unsigned char symbol, Mask (Parser::*read)(), Join join) {
    Mask mask = (this->*read)();
    while (take(symbol)) {
      const size_t offset = at_ - 1;
      const Mask right = (this->*read)();
      mask = build_at(offset, [&] { return join(mask, right); });
    }
    return mask;
  }

  Mask either() { return chain('|', &Parser::both, std::bit_or()); }
  Mask both() { return chain('&', &Parser::atom, std::bit_and()); }

  Mask atom() {
    if (take('~')) return ~nested([&] { return atom(); });
    if (take('(')) {
      Mask mask = nested([&] { return either(); });
      if (!take(')')) reject(at_, "expected ')'.");
      return mask;
    }
    const size_t start = at_;
    const Word& word = look_up(name(), start);
    std::vector<Value> arguments(word.parameters.size());
    if (take('(')) read_arguments(word, arguments);
    for (size_t index = 0; index < word.required; ++index) {
      if (!arguments[index].given()) {
        reject(start, fmt::format("'{}' is missing. Write {}.", word.parameters[index], signature(word)));
      }
    }
    return build_at(start, [&] { return word.build({text_, arguments, load_array_}); });
  }

  const Word& look_up(std::string_view given, size_t offset) const {
    if (given.empty()) reject(offset, "expected a mask, such as causal or window(256).");
    std::vector<std::string_view> names;
    for (const Word& word : masks::vocabulary()) {
      if (word.name == given) return word;
      names.push_back(word.name);
    }
    reject(offset,
           fmt::format("there is no mask called '{}'. {}", given.substr(0, 60), suggest(given, names)));
  }

  // Calls `read` for each item before `closer`. A last comma is allowed.
  template <class Read>
  void read_items(unsigned char closer, Read read) {
    while (!take(closer)) {
      if (at_ < text_.size()) read();
      if (!take(',') && peek() != closer)
        reject(at_, fmt::format("expected ',' or '{}'.", static_cast<char>(closer)));
    }
  }

  void read_arguments(const Word& word, std::vector<Value>& arguments) {
    size_t next = 0;
    bool named = false;
    read_items(')', [&] {
      const size_t start = at_;
      size_t index = next++;
      if (const std::string_view keyword = name(); !keyword.empty() && take('=')) {
        named = true;
        index = std::ranges::find(word.parameters, keyword) - word.parameters.begin();
        if (index == arguments.size()) {
          reject(start, fmt::format("{} has no argument '{}'.", signature(word), keyword.substr(0, 60)));
        }
      } else {
        at_ = start;
        if (named) reject(start, "an argument without a name follows a named one.");
        if (index >= arguments.size())
          reject(start, fmt::format("too many arguments for {}.", signature(word)));
      }
      if (arguments[index].given())
        reject(start, fmt::format("'{}' is given twice.", word.parameters[index]));
      arguments[index] = nested([&] { return value(); });
    });
  }

  Value value() {
    const unsigned char first = peek();
    const size_t start = at_;
    if (std::isdigit(first) != 0 || first == '-') return {start, integer()};
    if (first == '"' || first == '\'') return {start, quoted()};
    if (take('[')) {
      std::vector<Value> items;
      read_items(']', [&] { items.push_back(nested([&] { return value(); })); });
      return {start, std::move(items)};
    }
    const std::string_view word = name();
    if (word == "prompt") {
      prompt_at_ = start;
      return {start, prompt_.value_or(masks::prompt_stand_in)};
    }
    if (word == "true" || word == "True") return {start, true};
    if (word == "false" || word == "False") return {start, false};
    if (word.empty() && first != '~' && first != '(') reject(start, "expected a number, a list or a mask.");
    at_ = start;
    return {start, either()};
  }

  int64_t integer() {
    int64_t number = 0;
    const char* last = text_.data() + text_.size();
    const auto [end, error] = std::from_chars(&text_[at_], last, number);
    if (error == std::errc::result_out_of_range) reject(at_, "the number is too large.");
    if (error != std::errc() || (end != last && (*end == '.' || *end == 'e')))
      reject(at_, "expected a whole number.");
    at_ = end - text_.data();
    return number;
  }

  std::string quoted() {
    const size_t start = at_++;
    std::string content;
    for (; at_ < text_.size() && text_[at_] != text_[start]; ++at_) {
      if (text_[at_] == '\\' && at_ + 1 < text_.size() &&
          (text_[at_ + 1] == '\\' || text_[at_ + 1] == text_[start]))
        ++at_;
      content += text_[at_];
    }
    if (at_++ == text_.size()) reject(start, "the quote is never closed.");
    return content;
  }

  std::string_view text_;
  const ArrayLoader& load_array_;
  std::optional<int64_t> prompt_;
  std::optional<size_t> prompt_at_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

MaskSyntaxError::MaskSyntaxError(std::string_view text, size_t offset, std::string_view cause)
    : Error(fmt::format("mask, column {}: {}", characters_in(text.substr(0, offset)) + 1, cause)),
      column_(characters_in(text.substr(0, offset)) + 1) {
  constexpr size_t context = 36;
  size_t begin = offset > context ? offset - context : 0;
  size_t end = std::min(text.size(), offset + context);
  while (begin < offset && is_continuation(text[begin])) ++begin;
  while (end < text.size() && is_continuation(text[end])) ++end;
  pointer_ = text.substr(begin, end - begin);
  std::ranges::replace_if(pointer_, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, ' ');
  pointer_ += '\n' + std::string(characters_in(text.substr(begin, offset - begin)), ' ') + '^';
}

Mask parse_mask(std::string_view text, const ArrayLoader& load_array) {
  return Parser(text, load_array).parse();
}

Mask masks::parse_for_prompt(std::string_view text, int64_t tokens) {
  return Parser(text, {}, tokens).parse();
}

std::string describe_masks() {
  std::string text;
  for (const Word& word : masks::vocabulary())
    text += fmt::format("  {:<32}{}\n", word.parameters.empty() ? std::string(word.name) : signature(word),
                        word.meaning);
  return text;
}

}  // namespace grille
