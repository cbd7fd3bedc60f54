#pragma once

#include "grille/io/corpus_file.h"
#include "io/data/source.h"

namespace grille::io {

/// By the format that was asked for, the file's name, or else a last column of tags.
bool is_conll(const Source& source);
void read_conll(Source& source, const std::function<void(const TaggedWords&)>& visit);

}  // namespace grille::io
