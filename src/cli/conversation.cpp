#include "cli/conversation.h"

#include <fmt/format.h>

#include <iostream>

#include "cli/shared.h"
#include "grille/infer/chat.h"
#include "offered/io/strings.h"

namespace grille::cli {

void converse(const LanguageModel& model, const GenerateOptions& options,
              const std::optional<std::string>& system, const Observer& observer) {
  Conversation conversation(model, options, system);
  std::fputs("Type a message. Ctrl-D ends the conversation.\n", stderr);
  for (std::string line; std::fputs("> ", stderr) >= 0 && std::getline(std::cin, line);) {
    if (io::trim(line).empty()) continue;
    if (io::valid_length(line) < line.size()) {
      observer.warn("that line is not valid UTF-8, and was not sent.");
      continue;
    }
    const Generation answer = conversation.reply(line, observer);
    print("\n");
    if (answer.stop == Generation::Stop::max_tokens)
      observer.warn(fmt::format("the answer was cut at --max-tokens {}.", options.max_tokens));
  }
  std::fputs("\n", stderr);
}

}  // namespace grille::cli
