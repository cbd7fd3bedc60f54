#include "offered/io/python_helper.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <map>

#include "offered/core/platform.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

using Words = std::vector<std::string>;

std::map<std::string, Words>& helper_commands() {
  static std::map<std::string, Words> commands;
  return commands;
}

/// A bare name is looked for on the path.
Words command_of(const PythonHelper& helper) {
  if (helper_commands().contains(helper.name)) return helper_commands().at(helper.name);
  const auto beside = platform::program_path().parent_path() / helper.name;
  return {exists(quiet_status(beside)) ? beside.string() : helper.name};
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  return pointers;
}

std::string how_to_install(const PythonHelper& helper, int code) {
  return fmt::format("{} needs {} ({}). Run pip install '.[{}]' in the checkout, and use its grille.",
                     helper.job, helper.name, system_cause(code), helper.extra);
}

}  // namespace

void set_helper_command(const std::string& name, Words command) {
  helper_commands()[name] = std::move(command);
}

void hand_over(const PythonHelper& helper, const std::string& argument) {
  Words words = command_of(helper);
  words.push_back(argument);
  execvp(words[0].c_str(), pointers_to(words).data());
  throw Error(how_to_install(helper, errno));
}

HelperProcess::HelperProcess(const PythonHelper& helper, const Descriptor& input)
    : messages_(open_scratch_file(), input.path()) {
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) fail_in(input.path(), "cannot read: {}", system_cause(errno));
  output_.emplace(ends[0], input.path());
  const Descriptor written(ends[1], input.path());
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, input.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, written.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, messages_.number(), STDERR_FILENO);
  Words words = command_of(helper);
  const int code =
      posix_spawnp(&id_, words[0].c_str(), &streams, nullptr, pointers_to(words).data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (code != 0) fail_in(input.path(), "{}", how_to_install(helper, code));
}

HelperProcess::~HelperProcess() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

size_t HelperProcess::read(std::span<char> buffer) {
  if (const size_t count = output_->read(buffer); count > 0 || id_ == 0) return count;
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  if (status == 0) return 0;
  std::string said(messages_.size(), '\0');
  messages_.read_at(0, said);
  const std::string_view last = split(trim(said), '\n').back();
  fail_in(messages_.path(), "{}", last.empty() ? "its reader was stopped" : last);
}

}  // namespace grille::io
