#include "offered/core/fail.h"

namespace grille {

std::string Message::spelled(const OptionSpelling& spelling) const {
  std::string text;
  for (const auto& part : parts) {
    const auto* option = std::get_if<NamedOption>(&part);
    text += option == nullptr       ? std::get<std::string>(part)
            : spelling              ? spelling(*option)
            : option->value.empty() ? fmt::format("`{}`", option->name)
                                    : fmt::format("`{}=\"{}\"`", option->name, option->value);
  }
  return text;
}

Error::Error(const Message& message)
    : runtime_error(message.spelled()), message_(std::make_shared<Message>(message)) {}

Message fill_fields(std::string_view pattern, std::initializer_list<Message> fields) {
  Message whole;
  for (const Message& field : fields) {
    const size_t at = pattern.find("{}");
    whole.parts.emplace_back(std::string(pattern.substr(0, at)));
    whole.parts.insert(whole.parts.end(), field.parts.begin(), field.parts.end());
    pattern.remove_prefix(at + 2);
  }
  whole.parts.emplace_back(std::string(pattern));
  return whole;
}

}  // namespace grille
