#pragma once

#include <optional>
#include <string_view>

#include "grille/core/observer.h"
#include "io/hub/http.h"

namespace grille::io {

/// The seconds until the hub will answer again, if it says so.
std::optional<int64_t> wait_asked_by(const Response& response);

/// Sleeps before another try at a request that has failed `failures` times in a row, and warns if the hub is
/// busy. Returns false when it is time to give up.
bool wait_to_retry(const Response& response, int failures, std::string_view model, const Observer& observer);

}  // namespace grille::io
