#include <algorithm>

#include "grille/core/error.h"
#include "grille/core/random.h"
#include "support/files.h"
#include "support/mutate.h"
#include "text/samples.h"

namespace grille::testing {
namespace {

/// The message that `contents` is refused with, after checking its form. Empty if it loads and works.
std::string refusal_of(std::string_view contents, std::string_view name = "sample.json") {
  std::optional<Tokenizer> tokenizer;
  try {
    tokenizer = load_from(contents, name);
    const Tokens tokens = tokenizer->encode("Once a <s> ab [x] é 世界");
    EXPECT_TRUE(
        std::ranges::all_of(tokens, [&](Token id) { return id >= 0 && id < tokenizer->vocab_size(); }));
    tokenizer->decode(tokens, true);
    return "";
  } catch (const Error& error) {
    std::string message = error.what();
    EXPECT_EQ(message.find('\n'), message.npos) << message;
    EXPECT_TRUE(tokenizer || message.find(name) != message.npos) << message;
    return message;
  }
}

void expect_refusal(std::string_view contents, std::string_view part, std::string_view name = "sample.json") {
  const std::string message = refusal_of(contents, name);
  EXPECT_NE(message.find(part), message.npos) << "expected '" << part << "' in '" << message << "'";
}

/// Makes one edit at a time, and gives how many of the results were refused.
int count_refused_corruptions(const std::string& contents, std::string_view name, int trials) {
  Random random(7);
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial)
    refused += refusal_of(mutated(contents, random, 1), name).empty() ? 0 : 1;
  return refused;
}

TEST(Load, NamesWhatIsWrongWithAFile) {
  for (const char* name : {"tokenizer.json", "tokenizer.model", "tokenizer.bin"}) {
    expect_refusal("", "empty", name);
    expect_refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS", name);
    expect_refusal("<!DOCTYPE html>", "web page", name);
    const ScratchFolder folder;
    EXPECT_TRUE(fails_with(name, [&] { Tokenizer::load(folder.path() / name); }));
    EXPECT_TRUE(fails_with("there is no tokenizer.json", [&] { Tokenizer::load(folder.path()); }));
    std::filesystem::create_directory(folder.path() / name);
    EXPECT_TRUE(fails_with(name, [&] { Tokenizer::load(folder.path()); }));
  }
  expect_refusal("IQ== 0\nIg== 1\n", "tiktoken", "tokenizer.model");
  expect_refusal("some words", "this is not a tokenizer.json", "notes.txt");
  expect_refusal(R"({"model_type": "gpt2"})", "has no model");
  expect_refusal(std::string(100'000, '['), "nested");
}

TEST(Load, TellsTheFormatByItsContents) {
  EXPECT_EQ(load_from("\xEF\xBB\xBF\r\n" + sample_json(), "blob").vocab_size(), 13);
}

TEST(Load, RefusesByNameWhatIsWrongOrNotImplemented) {
  struct Case {
    const char* from;
    const char* to;
    const char* message;
  };
  const Case cases[] = {
      {R"("BPE")", R"("Novel")", "model.type = \"Novel\" is not implemented"},
      {R"("NFC")", R"("Novel")", "normalizer.normalizers[0].type = \"Novel\""},
      {R"("Fuse")", R"("CTC")", "decoder.decoders[2].type = \"CTC\""},
      {R"("Fuse")", R"("ByteLevel")", "not supported at this place"},
      {R"("TemplateProcessing")", R"("Novel")", "post_processor.type = \"Novel\""},
      {R"("1.0")", R"("2.0")", "version = \"2.0\""},
      {R"("dropout": null)", R"("dropout": 0.1)", "model.dropout is not supported"},
      {R"("dropout": null)", R"("novelty": 1)", "model.novelty is not supported"},
      {R"("stop": 0)", R"("stop": 1)", "stop is supported only as 0"},
      {R"("fuse_unk": true)", R"("fuse_unk": "yes")", "model.fuse_unk must be true or false"},
      {R"("b": 7)", R"("b": -7)", "model.vocab.b must be a whole number from 0 to 1048588, not -7"},
      {R"("b": 7)", R"("b": 2000000000)", "not 2000000000"},
      {R"("b": 7)", R"("b": 7.5)", "model.vocab.b must be a whole number"},
      {R"("b": 7)", R"("b": 6)", "has the same id as 'a'"},
      {R"("b": 7)", R"("a": 7)", "listed twice"},
      {R"("b": 7)", R"("b": 12)", "the vocabulary has gaps"},
      {R"("a b")", R"("b b")", "model.merges[0] needs 'bb'"},
      {R"("a b")", R"("ab")", "must be two pieces"},
      {R"(["a", "a"])", R"(["a"])", "model.merges[1] must be a list of two"},
      {R"("id": 12)", R"("id": 2000000000)", "out of range"},
      {R"("content": "[x]",)", "", "added_tokens[2].content is missing"},
      {R"("ids": [1])", R"("ids": [13])", "ids[0] must be a whole number from 0 to 12, not 13"},
      {R"({"String": " "})", R"({"String": ""})", "is empty"},
  };
  for (const auto& [from, to, message] : cases) expect_refusal(edited(sample_json(), from, to), message);
  expect_refusal(sample_with_pre_tokenizer(R"({"type": "Novel"})"), "pre_tokenizer.type = \"Novel\"");
}

TEST(Load, RefusesARegexThatIcuWouldReadDifferently) {
  for (const char* part : {R"(\w)", R"(\h)", R"(\b)", R"(\p{Han})", "{1,3}+", "{2}?", "(?m", "[:"}) {
    expect_refusal(sample_with_regex(std::string("a") + part), std::string("uses '") + part);
  }
  expect_refusal(sample_with_regex("(a"), "cannot be compiled");
  expect_refusal(sample_with_regex("a\\"), "not supported");
}

TEST(Load, ReadsTheOlderSpellingOfMetaspace) {
  const std::string metaspace = R"({"type": "Metaspace", "replacement": "b", "add_prefix_space": )";
  EXPECT_EQ(load_from(sample_with_pre_tokenizer(metaspace + "true}")).encode("a"), (Tokens{1, 7, 8}));
  EXPECT_EQ(load_from(sample_with_pre_tokenizer(metaspace + "false}")).encode("a"), (Tokens{1, 8}));
}

TEST(Load, WarnsOfWhatItDoesNotApply) {
  const ScratchFolder folder;
  const std::string contents = edited(edited(sample_json(), R"("id": 12)", R"("id": 40)"),
                                      R"("truncation": null)", R"("truncation": {})");
  folder.write("tokenizer.json", contents);
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "NovelTokenizer"})");
  std::string warnings;
  const Observer observer{.on_warning = [&](const std::string& line) { warnings += line; }};
  EXPECT_EQ(Tokenizer::load(folder.path(), observer).encode("[x]"), (Tokens{1, 12}));
  EXPECT_NE(warnings.find("the id 40 but gets 12"), warnings.npos);
  EXPECT_NE(warnings.find("'NovelTokenizer' is not known"), warnings.npos);
  EXPECT_EQ(warnings.find("truncation"), warnings.npos);
  const ScratchFolder alone;
  Tokenizer::load(alone.write("tokenizer.json", contents), observer);
  EXPECT_NE(warnings.find("truncation is not applied"), warnings.npos);
}

TEST(Load, TakesOnlyNamesFromTheFolderOfAFile) {
  const ScratchFolder folder;
  const auto file = folder.write("tokenizer.json", sample_json());
  folder.write("tokenizer_config.json", R"({"eos_token": "</s>", "pad_token": "ab"})");
  folder.write("special_tokens_map.json", R"({"eos_token": {"content": "[x]"}})");
  EXPECT_EQ(Tokenizer::load(file).special().eos, 12);
  EXPECT_EQ(Tokenizer::load(file).special().pad, 9);
  EXPECT_EQ(Tokenizer::load(file).encode("ab"), (Tokens{1, 5, 9}));
  EXPECT_EQ(Tokenizer::load(folder.path()).encode("ab"), (Tokens{1, 9}));
}

TEST(Load, NamesTheConfigurationThatIsWrong) {
  const ScratchFolder folder;
  folder.write("tokenizer.json", sample_json());
  for (const char* config : {"", "[]", R"({"legacy": )", R"({"legacy": 1})", R"({"eos_token": 2})",
                             R"({"added_tokens_decoder": {"one": {"content": "a"}}})"}) {
    folder.write("tokenizer_config.json", config);
    EXPECT_TRUE(fails_with("tokenizer_config.json: ", [&] { Tokenizer::load(folder.path()); })) << config;
  }
}

TEST(Load, FindsASentencePieceModelInAFolder) {
  const auto path = shared_path("data/llama2-tokenizer/tokenizer.model");
  GRILLE_NEED_FILE(path);
  const ScratchFolder folder;
  folder.write("tokenizer.model", contents_of(path));
  EXPECT_EQ(Tokenizer::load(folder.path()).encode("Hello"), (Tokens{1, 15043}));
  folder.write("added_tokens.json", R"({"<pad>": 32000})");
  EXPECT_EQ(Tokenizer::load(folder.path()).encode("<pad></s>"), (Tokens{1, 32000, 2}));
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer"})");
  EXPECT_TRUE(fails_with("'T5Tokenizer'", [&] { Tokenizer::load(folder.path()); }));
}

TEST(Damage, NeverCrashesTheJsonReader) {
  const std::string contents = sample_with_regex(R"((?i:'s)|[^\s\p{L}]{1,3}|\x{41})");
  ASSERT_EQ(refusal_of(contents), "");
  for (size_t size = 1; size < contents.size(); size += 7) expect_refusal(contents.substr(0, size), "JSON");
  EXPECT_GT(count_refused_corruptions(contents, "sample.json", 2000), 1000);
}

TEST(Damage, NeverCrashesTheLlama2cReader) {
  const auto path = shared_path("data/stories260K/tok512.bin");
  GRILLE_NEED_FILE(path);
  const std::string contents = contents_of(path);
  for (size_t size = 1; size < contents.size(); size += 23) {
    // The format has no count, so a cut between two pieces leaves a smaller vocabulary.
    if (refusal_of(contents.substr(0, size), "sample.bin").empty()) {
      EXPECT_LT(load_from(contents.substr(0, size), "sample.bin").vocab_size(), 512);
    }
  }
  expect_refusal(contents.substr(0, contents.size() - 1), "truncated", "sample.bin");
  EXPECT_GT(count_refused_corruptions(contents, "sample.bin", 800), 200);
}

TEST(Damage, NeverCrashesTheSentencePieceReader) {
  const auto path = shared_path("data/llama2-tokenizer/tokenizer.model");
  GRILLE_NEED_FILE(path);
  const std::string whole = contents_of(path);
  // The first 300 pieces and the settings make a model that loads in far less time.
  size_t settings = 0;
  size_t kept = 0;
  for (int piece = 0; whole[settings] == '\n'; ++piece) {
    if (piece == 300) kept = settings;
    settings += 2 + whole[settings + 1];
  }
  const std::string contents = whole.substr(0, kept) + whole.substr(settings);
  ASSERT_EQ(refusal_of(contents, "sample.model"), "");
  expect_refusal(contents.substr(0, kept), "truncated", "sample.model");
  for (size_t size = 1; size < contents.size(); size += 19) {
    expect_refusal(contents.substr(0, size), "truncated", "sample.model");
  }
  ::testing::internal::CaptureStderr();
  const int refused = count_refused_corruptions(contents, "sample.model", 800);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace grille::testing
