#pragma once

namespace grille::cli {

/// Whether Ctrl-C or one of its like has come. They are caught from the first call on.
bool was_told_to_stop();
/// The exit status after that.
int stopped_status();

}  // namespace grille::cli
