#pragma once

#include "train/objectives/objective.h"

/// How a recipe's texts and tokenizer are found in the cache.
namespace grille::train {

/// The recipe's keys among `names`, as part of a key of the cache.
std::string settings_of(const FullRecipe& recipe, std::string_view names);

/// Stands for the text that is read from a file.
std::string text_key(const FullRecipe& recipe, const std::string& path);

/// Trains or copies the tokenizer if the cache lacks it.
std::filesystem::path tokenizer_folder(const FullRecipe& recipe, const Objective& objective,
                                       const std::string& train_key, const Cache& cache,
                                       const Observer& observer);

/// Returns the labels' names.
using WriteCorpus = std::function<std::vector<std::string>(CorpusWriter&, const Observer&)>;
/// The corpus of the file at `path`. What `write` warned of is repeated whenever the cache has it.
Corpus cached_corpus(const Cache& cache, const std::string& key, const std::string& path,
                     const WriteCorpus& write, const Observer& observer);

}  // namespace grille::train
