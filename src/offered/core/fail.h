#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "grille/core/error.h"

namespace grille {

template <class Arg>
constexpr bool names_option = std::is_same_v<Arg, NamedOption> || std::is_same_v<Arg, Message>;
template <class... Args>
constexpr bool names_options = std::disjunction_v<std::bool_constant<names_option<std::decay_t<Args>>>...>;

/// fmt's pattern. Where an argument is a NamedOption or a Message, each field is a plain {}.
template <class... Args>
using MessagePattern =
    std::conditional_t<names_options<Args...>, std::string_view, fmt::format_string<Args...>>;

Message fill_fields(std::string_view pattern, std::initializer_list<Message> fields);

/// `fmt::format`, which gives a Message in place of a string if that names an option.
template <class... Args>
auto compose(MessagePattern<Args...> pattern, Args&&... args) {
  if constexpr (names_options<Args...>) {
    const auto field = []<class Arg>(const Arg& arg) -> Message {
      if constexpr (std::is_same_v<Arg, Message>)
        return arg;
      else if constexpr (std::is_same_v<Arg, NamedOption>)
        return {{arg}};
      else
        return {{fmt::format("{}", arg)}};
    };
    return fill_fields(pattern, {field(args)...});
  } else {
    return fmt::format(pattern, std::forward<Args>(args)...);
  }
}

inline NamedOption option(std::string_view name, std::string_view value = {}) {
  return {std::string(name), std::string(value)};
}

/// Throws an Error. Start the message with the operation or file at fault, and end it with the way out.
template <class... Args>
[[noreturn]] void fail(MessagePattern<Args...> pattern, Args&&... args) {
  throw Error(compose(pattern, std::forward<Args>(args)...));
}

}  // namespace grille
