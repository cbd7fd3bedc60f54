#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace grille::io {

/// All of a file's bytes. Pipes such as /dev/stdin work too. A Git LFS pointer is refused.
std::string read_file(const std::filesystem::path& path, int64_t max_bytes = int64_t{1} << 30);

/// Replaces the file in one step, so that a failure leaves what was there.
void write_file(const std::filesystem::path& path, std::string_view contents);

void write_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);

/// The same for contents that `produce` hands to its argument piece by piece.
using WritePiece = std::function<void(std::string_view)>;
void stream_file(const std::filesystem::path& path, const std::function<void(const WritePiece&)>& produce);

/// The extension of a file's name, with its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

/// Throws the error that `write_file` would, if it can be foreseen: call it before a long job.
void check_writable(const std::filesystem::path& path);

/// Throws if `output` is the file `input`, or one that a model in the folder `input` is read from.
void check_not_an_input(const std::filesystem::path& output, const std::filesystem::path& input);

}  // namespace grille::io
