#include "offered/io/message.h"
#include "offered/text/unicode.h"
#include "text/patterns/pattern.h"

namespace grille::text {
namespace {

bool is_among(char character, std::string_view set) {
  return set.find(character) != set.npos;
}

class Translator {
 public:
  explicit Translator(const io::KeyReader& expression) : expression_(expression), rest_(expression.text()) {}

  std::string translate() {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        escape();
      } else if (rest_[0] == '[') {
        if (rest_.starts_with("[:")) refuse(2);
        ++class_depth_;
        copy(1);
      } else if (class_depth_ > 0) {
        class_member();
      } else if (rest_.starts_with("(?")) {
        group();
      } else if (rest_[0] == '{') {
        repetition();
      } else {
        copy(1);
      }
    }
    return result_;
  }

 private:
  void escape() {
    const char letter = rest_.size() > 1 ? rest_[1] : 'E';
    const bool negated = letter >= 'A' && letter <= 'Z';
    if (is_among(letter, "sS")) {
      put(2, negated ? "\\P{White_Space}" : "\\p{White_Space}");
    } else if (is_among(letter, "dD")) {
      put(2, *category_set("Nd", negated));
    } else if (is_among(letter, "pP") && rest_.substr(2).starts_with('{')) {
      const size_t close = rest_.find('}');
      if (close == rest_.npos) refuse(3);
      const std::optional<std::string> set = category_set(rest_.substr(3, close - 3), negated);
      if (!set) refuse(close + 1);
      put(close + 1, *set);
    } else if (is_among(letter, "fnrtuAz") || rest_.starts_with("\\x{") ||
               class_of(static_cast<unsigned char>(letter) & 0x7F) > CharacterClass::number) {
      copy(2);
      if (letter == 'x') copy(rest_.find('}') + 1);
    } else {
      refuse(2);  // \w, \b, \h and \v, among others, mean something else to ICU
    }
  }

  void class_member() {
    if (rest_.starts_with("--") || rest_.starts_with("&&")) refuse(2);
    if (rest_[0] == ']') --class_depth_;
    if (is_among(rest_[0], "&:${} ")) result_ += '\\';
    copy(1);
  }

  void group() {
    for (const std::string_view opening : {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}) {
      if (rest_.starts_with(opening)) return copy(opening.size());
    }
    refuse(3);
  }

  /// Oniguruma reads {1,3}+ and {3}? as two repetitions, and ICU as one that is possessive or lazy.
  void repetition() {
    const size_t close = rest_.find('}');
    if (close == rest_.npos) refuse(1);
    const bool is_range = is_among(',', rest_.substr(0, close));
    if (close + 1 < rest_.size() && is_among(rest_[close + 1], is_range ? "+" : "+?")) refuse(close + 2);
    copy(close + 1);
  }

  void put(size_t consumed, std::string_view text) {
    result_ += text;
    rest_.remove_prefix(consumed);
  }
  void copy(size_t count) { put(count, rest_.substr(0, count)); }

  [[noreturn]] void refuse(size_t count) const {
    expression_.refuse(fmt::format("uses {}, which is not supported", io::quote(rest_.substr(0, count))));
  }

  io::KeyReader expression_;
  std::string_view rest_;
  std::string result_;
  int class_depth_ = 0;
};

}  // namespace

std::string to_icu_syntax(const io::KeyReader& expression) {
  return Translator(expression).translate();
}

}  // namespace grille::text
