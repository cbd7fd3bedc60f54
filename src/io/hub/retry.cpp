#include "io/hub/retry.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "grille/core/threads.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

// huggingface_hub's, in seconds.
constexpr std::array<int64_t, 6> waits_when_busy = {0, 1, 2, 4, 8, 8};
// The hub counts requests over five minutes. A much longer wait is the user's to decide on.
constexpr int64_t longest_wait = 600;
constexpr int retries_when_broken = 5;

void sleep_tenths(int64_t tenths) {
  for (; tenths > 0; --tenths) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    poll_interrupt();
  }
}

/// A number in a header such as `"resolvers";r=0;t=55`.
std::optional<int64_t> parameter_of(std::string_view header, std::string_view name) {
  for (const std::string_view part : split(header, ';')) {
    const std::vector<std::string_view> sides = split(part, '=');
    if (sides.size() == 2 && trim(sides[0]) == name) return parse_integer(trim(sides[1]));
  }
  return std::nullopt;
}

}  // namespace

// Every answer has a RateLimit header. It is the reason for a refusal only if no request remains.
std::optional<int64_t> wait_asked_by(const Response& response) {
  const std::string limits = response.header("ratelimit");
  std::optional<int64_t> seconds;
  for (const std::string_view limit : split(limits, ',')) {
    if (response.status == 429 && parameter_of(limit, "r") == 0)
      seconds = std::max(seconds, parameter_of(limit, "t"));
  }
  if (!seconds) seconds = parse_integer(response.header("retry-after"));
  return seconds >= 0 ? seconds : std::nullopt;
}

bool wait_to_retry(const Response& response, int failures, std::string_view model, const Observer& observer) {
  if (!response.is_busy()) {
    if (failures > retries_when_broken) return false;
    sleep_tenths(int64_t{failures} * failures);
    return true;
  }
  const std::optional<int64_t> asked = wait_asked_by(response);
  if (failures > std::ssize(waits_when_busy) || asked > longest_wait) return false;
  // The hub rounds its seconds down.
  const int64_t seconds = asked ? *asked + 1 : waits_when_busy.at(failures - 1);
  if (seconds > 0) {
    observer.warn(about(model, "the hub is busy (HTTP {}). Waiting {} s before try {} of {}.",
                        response.status, seconds, failures + 1, waits_when_busy.size() + 1));
  }
  sleep_tenths(10 * seconds);
  return true;
}

}  // namespace grille::io
