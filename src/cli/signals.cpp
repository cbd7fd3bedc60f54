#include <csignal>
#include <initializer_list>

#include "cli/shared.h"

namespace grille::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

}  // namespace

// Until the first step there is nothing to save, and a second signal ends the process at once.
bool was_told_to_stop() {
  [[maybe_unused]] static const bool listening = [] {
    struct sigaction action{};
    action.sa_handler = [](int signal) { stop_signal = signal; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup has its way
    return true;
  }();
  return stop_signal != 0;
}

int stopped_status() {
  return 128 + (stop_signal != 0 ? stop_signal : SIGINT);
}

}  // namespace grille::cli
