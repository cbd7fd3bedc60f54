grille_layer(text
  SOURCES
    added_token.cpp chat.cpp copy_tokenizer.cpp decoder.cpp pipeline.cpp post_processor.cpp
    token_matcher.cpp tokenizer.cpp tokenizer_files.cpp unicode.cpp vocabulary.cpp
    formats/added_vocabulary.cpp formats/llama2c_tokenizer.cpp formats/load.cpp
    formats/sentencepiece_model.cpp formats/sentencepiece_outline.cpp formats/sentencepiece_to_json.cpp
    formats/tokenizer_config.cpp
    formats/tokenizer_json.cpp formats/vocab_txt.cpp
    models/bpe.cpp models/bpe_json.cpp models/merge_table.cpp models/subword_model.cpp models/unigram.cpp
    models/word_level.cpp models/word_piece.cpp
    normalizers/bert.cpp normalizers/lowercase.cpp normalizers/precompiled.cpp
    normalizers/normalizer.cpp normalizers/unicode_form.cpp
    patterns/known_patterns.cpp patterns/pattern.cpp patterns/regex_dialect.cpp patterns/regex_pattern.cpp
    pre_tokenizers/byte_level.cpp pre_tokenizers/metaspace.cpp
    pre_tokenizers/pre_tokenizer.cpp pre_tokenizers/split.cpp
  USES core io
  LINKS nlohmann_json::nlohmann_json ICU::uc ICU::i18n PkgConfig::sentencepiece)
