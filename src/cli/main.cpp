#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "cli/command.h"
#include "cli/reference.h"
#include "grille/core/limits.h"
#include "grille/io/shards.h"
#include "grille/mask/parse.h"
#include "grille/report/console.h"
#include "offered/core/fail.h"
#include "offered/core/nearest.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

constexpr int error_status = 2;

// CLI11 reads "010" as octal and lets a number that is too large saturate, so numbers are parsed here.
template <class Number>
CLI::Option* declare(CLI::App& app, const Flag& flag, std::optional<Number>* target) {
  const auto parse = [target, name = flag.name](const std::string& text) {
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, target->emplace());
    if (error == std::errc::result_out_of_range) fail("{}: {} is out of range.", name, text);
    if (error != std::errc() || end != last) {
      fail("{}: '{}' is not a {}number.", name, text, std::is_integral_v<Number> ? "whole " : "");
    }
  };
  return app.add_option_function<std::string>(flag.name, parse, flag.help)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

CLI::Option* declare(CLI::App& app, const Flag& flag, std::optional<std::string>* target) {
  return app.add_option_function<std::string>(
      flag.name, [target](const std::string& text) { *target = text; }, flag.help);
}

// To these an empty string means that the flag was not given.
CLI::Option* declare(CLI::App& app, const Flag& flag, std::string* target) {
  const auto assign = [target, name = flag.name](const std::string& text) {
    if (text.empty()) fail("{}: the value is empty.", name);
    *target = text;
  };
  return app.add_option_function<std::string>(flag.name, assign, flag.help);
}

CLI::Option* declare(CLI::App& app, const Flag& flag, std::vector<std::string>* target) {
  if (!flag.name.starts_with("--")) return app.add_option(flag.name, *target, flag.help);
  // One value each time, as it is written: CLI11's own lists give brackets a meaning.
  return app
      .add_option(flag.name, CLI::callback_t([target](const CLI::results_t& values) {
                    return !(*target = values).empty();
                  }),
                  flag.help)
      ->take_all()
      ->type_name("TEXT");
}

CLI::Option* declare(CLI::App& app, const Flag& flag, DataName target) {
  const auto assign = [target, name = flag.name](const CLI::results_t& values) {
    if (values.empty() || std::ranges::count(values, "") > 0) fail("{}: the value is empty.", name);
    *target.name = io::shard_list(values);
    return true;
  };
  return app.add_option(flag.name, CLI::callback_t(assign), flag.help)
      ->take_all()
      ->allow_extra_args()
      ->type_name("FILE");
}

CLI::Option* declare(CLI::App& app, const Flag& flag, bool* target) {
  return app.add_flag(flag.name, *target, flag.help);
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App& own = *app.add_subcommand(command.name, command.summary);
  own.footer(command.notes + "Example:\n  " + command.example);
  for (const Flag& flag : command.flags) {
    CLI::Option* option = std::visit([&](auto target) { return declare(own, flag, target); }, flag.target);
    option->required(flag.required);
    if (flag.choices.empty()) continue;
    const auto refuse_others = [&flag](const std::string& value) {
      const std::vector<std::string_view> known(flag.choices.begin(), flag.choices.end());
      return std::ranges::count(known, value) > 0
                 ? ""
                 : fmt::format("there is no '{}'. {}", value, suggest(value, known));
    };
    option->check(refuse_others, fmt::format("{{{}}}", fmt::join(flag.choices, ",")));
  }
}

// A mistyped name is the likelier cause of whatever else the parser objects to.
void check_names(const CLI::App& app, std::span<const Command> commands) {
  const std::vector<std::string> unknown = app.remaining(true);
  if (unknown.empty()) return;
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    if (!unknown[0].starts_with('-'))
      fail("{}: unexpected argument '{}'. Put quotes around a value with spaces.", command.name, unknown[0]);
    for (const Flag& flag : command.flags) {
      if (flag.name.starts_with('-')) names.push_back(flag.name);
    }
    const std::string flag = unknown[0].substr(0, unknown[0].find('='));
    fail("{}: there is no flag {}. {}", command.name, flag, suggest(flag, names));
  }
  if (unknown[0].starts_with('-')) names = {"--help", "--version"};
  for (const Command& command : commands) names.push_back(command.name);
  fail("there is no command '{}'. {}", unknown[0], suggest(unknown[0], names));
}

// CLI11 would take the next word as the value of `--prompt=`, and a flag as the value of the flag before it.
// It wants the words last to first.
std::vector<std::string> words_of(std::span<char*> arguments, std::span<const Command> commands) {
  const auto find = [&](std::string_view name) -> const Flag* {
    for (const Command& command : commands) {
      const auto flag = std::ranges::find(command.flags, name, &Flag::name);
      if (command.name == arguments[0] && name.starts_with("--") && flag != command.flags.end())
        return &*flag;
    }
    return nullptr;
  };
  std::vector<std::string> words;
  const Flag* waiting = nullptr;  // for its value
  for (const std::string word : arguments) {
    const size_t equals = word.find('=');
    const Flag* flag = find(word.substr(0, equals));
    if (waiting != nullptr && flag != nullptr)
      fail("{}: the value is missing before {}.", waiting->name, flag->name);
    waiting = flag != nullptr && equals == std::string::npos && !std::holds_alternative<bool*>(flag->target)
                  ? flag
                  : nullptr;
    if (flag != nullptr && equals + 1 == word.size()) {
      words.insert(words.begin(), {"", flag->name});
    } else {
      words.insert(words.begin(), word);
    }
  }
  return words;
}

/// The library names an option as its field is called: text_column is --text-column.
std::string as_flag(const NamedOption& named) {
  const std::string flag = named.name == "overrides" ? "set" : io::replaced(named.name, "_", "-");
  return fmt::format("--{}{}{}", flag, named.value.empty() ? "" : " ", named.value);
}

int run(int argc, char** argv) {
  const std::vector<Command> commands = {
      show_command(),  check_command(),  tokenize_command(), classify_command(), tag_command(),
      embed_command(), rerank_command(), generate_command(), fill_command(),     eval_command(),
      train_command(), audit_command(),  compare_command()};
  CLI::App app("Draw and check attention masks, and run or train language models under them.", "grille");
  app.set_version_flag("--version", "grille " GRILLE_VERSION);
  std::string page;
  app.add_option("--reference", page, "Print a page of the manual as Markdown")
      ->check(CLI::IsMember({"flags", "recipe"}));
  app.require_subcommand(0, 1);
  for (const Command& command : commands) add_command(app, command);
  try {
    app.parse(words_of(std::span(argv, argc).subspan(1), commands));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError&) {
    check_names(app, commands);
    throw;
  }
  if (!page.empty()) {
    if (!app.get_subcommands().empty()) fail("--reference goes without a command.");
    std::fputs((page == "flags" ? flags_page(commands) : recipe_page()).c_str(), stdout);
    return 0;
  }
  Observer observer = report::console_observer(stderr);
  observer.spelling = as_flag;
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run(observer);
  }
  std::fputs(app.help().c_str(), stderr);
  return error_status;
}

int complain(const char* message) {
  std::fprintf(stderr, "grille: %s\n", report::printable(message).c_str());
  return error_status;
}

int run_or_complain(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const ReaderHasGone&) {
    return 0;
  } catch (const MaskSyntaxError& error) {
    const int status = complain(error.what());
    std::fprintf(stderr, "%s\n", error.pointer().c_str());
    return status;
  } catch (const Error& error) {
    return complain(error.message().spelled(as_flag).c_str());
  } catch (const std::bad_alloc&) {
    return complain(
        fmt::format("out of memory: the job needs more than the {:.1f} GB that this process may use.",
                    usable_memory() / 1e9)
            .c_str());
  } catch (const std::exception& error) {
    return complain(error.what());
  }
}

}  // namespace
}  // namespace grille::cli

int main(int argc, char** argv) {
  // Otherwise a file would be opened in the place of a stream that is closed, and get its messages.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::signal(SIGPIPE, SIG_IGN);  // a job goes on when the reader of its output has gone
  std::signal(SIGXFSZ, SIG_IGN);  // a file that may not grow is then an error like a full disk
  // OpenMP exits with 1 when it cannot start a thread, which is the status of a check that finds a fault.
  static bool has_returned = false;
  std::atexit([] {
    if (!has_returned) std::_Exit(grille::cli::complain("OpenMP cannot go on. Try fewer --threads."));
  });
  const int status = grille::cli::run_or_complain(argc, argv);
  has_returned = true;
  return status;
}
