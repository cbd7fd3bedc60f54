#include "grille/io/checkpoint.h"

#include <fmt/format.h>

#include "io/bad_files.h"
#include "io/checkpoint/pickle.h"
#include "support/files.h"
#include "support/torch_archive.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using namespace grille::testing;
using namespace std::string_literals;

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::vector<float> values_of(const Tensor& tensor) {
  return {tensor.floats().begin(), tensor.floats().end()};
}

Weights read_beside(const fs::path& file) {
  return read_weights(ModelFiles(file.parent_path()));
}

Weights read_as(std::string_view name, const std::string& contents) {
  return read_beside(ScratchFolder().write(name, contents));
}

std::string entry(std::string_view name, std::string_view shape, int begin, int end) {
  return fmt::format(R"("{}":{{"dtype":"F32","shape":{},"data_offsets":[{},{}]}})", name, shape, begin, end);
}

/// Its data is the floats 1 and 2.
std::string safetensors(const std::string& entries, size_t padding = 0) {
  const std::string header = "{" + entries + "}" + std::string(padding, ' ');
  return bytes_of<uint64_t>({header.size()}) + header + bytes_of<float>({1, 2});
}

TEST(Safetensors, TensorsAreAlignedAndOutliveTheirFile) {
  for (size_t padding = 0; padding < 4; ++padding) {
    const Tensor tensor =
        read_as("model.safetensors", safetensors(entry("a", "[2]", 0, 8), padding)).tensors.at("a");
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % 4, 0U);
    EXPECT_EQ(values_of(tensor), (std::vector<float>{1, 2}));
  }
}

TEST(Safetensors, TheHeaderMustDescribeTheDataExactly) {
  const std::string first = entry("a", "[1]", 0, 4) + ",";
  for (const auto& fault : std::vector<std::pair<std::string, std::string>>{
           {entry("a", "[3]", 0, 8), "does not fit float32 [3]"},
           {entry("a", "[4611686018427387906]", 0, 8), "does not fit"},
           {entry("a", "[-2]", 0, 8), "no valid shape"},
           {entry("a", "[2]", 8, 0), "no valid data_offsets"},
           {entry("a", "[3]", 0, 12), "truncated"},
           {entry("a", "[1]", 0, 4), "too long"},
           {entry("a", "[1]", 4, 8), "gap"},
           {first + entry("b", "[2]", 0, 8), "overlaps"},
           {first + entry("a", "[2]", 0, 8), "twice"},
           {R"("a":{"dtype":"F6","shape":[],"data_offsets":[0,8]})", "'F6'"},
           {R"("a":1)", "no valid dtype"}}) {
    EXPECT_TRUE(fails_with(fault.second, [&] { read_as("model.safetensors", safetensors(fault.first)); }));
  }
}

TEST(Safetensors, RefusesBadFiles) {
  const std::string bytes = safetensors(entry("a", "[1,1]", 0, 4) + "," + entry("b", "[]", 4, 8));
  expect_refusal_of_stand_ins("model.safetensors", read_beside);
  expect_refusal_of_truncations("model.safetensors", bytes, read_beside);
  expect_survival_of_corruptions("model.safetensors", bytes, read_beside);
}

TEST(Shards, MustAgreeWithTheirIndex) {
  const ScratchFolder folder;
  const fs::path one = folder.write("one", safetensors(entry("a", "[2]", 0, 8)));
  folder.write("two", safetensors(entry("b", "[1]", 0, 4) + "," + entry("c", "[1]", 4, 8)));
  EXPECT_TRUE(fails_with("found no weights", [&] { read_beside(one); }));
  const auto read = [&](const std::string& map) {
    return read_beside(folder.write("model.safetensors.index.json", R"({"weight_map":{)" + map + "}}"));
  };
  EXPECT_EQ(read(R"("a":"one","b":"two","c":"two")").tensors.size(), 3U);
  EXPECT_TRUE(fails_with("two: it holds the tensor 'c'", [&] { read(R"("a":"one","b":"two")"); }));
  EXPECT_TRUE(fails_with("one: it lacks the tensor 'b'", [&] { read(R"("a":"one","b":"one")"); }));
  EXPECT_TRUE(fails_with("has no three", [&] { read(R"("a":"three")"); }));
  EXPECT_TRUE(fails_with("outside", [&] { read(R"("a":"../one")"); }));
  EXPECT_TRUE(fails_with("outside", [&] { read(R"("a":")" + one.string() + '"'); }));
}

std::string pickled(const std::string& text) {
  return "\x8c"s + static_cast<char>(text.size()) + text;
}

/// A state dict whose one tensor is a 2 x 2 view of a storage of floats.
std::string state_pickle(char offset, char row_stride, char column_stride, char storage_length = 6) {
  const std::string storage = "(" + pickled("storage") + "ctorch\nFloatStorage\n" + pickled("0") +
                              pickled("cpu") + "K" + storage_length + "tQ";
  return "\x80\2ccollections\nOrderedDict\nq\0)R("s + pickled("a") + "ctorch._utils\n_rebuild_tensor_v2\n(" +
         storage + "K" + offset + "K\2K\2\x86K" + row_stride + "K" + column_stride + "\x86\x89h\0)RtRu}b."s;
}

/// Its storage holds the floats 0 to 5.
std::string torch_archive(const std::string& pickle) {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "archive";
  write_torch_archive(path, pickle, bytes_of<float>({0, 1, 2, 3, 4, 5}));
  return contents_of(path);
}

TEST(TorchFile, AViewMustLieInsideItsStorage) {
  const auto read = [](const std::string& pickle) {
    return values_of(read_as("pytorch_model.bin", torch_archive(pickle)).tensors.at("a"));
  };
  EXPECT_EQ(read(state_pickle(2, 2, 1)), (std::vector<float>{2, 3, 4, 5}));
  EXPECT_EQ(read(state_pickle(1, 1, 3)), (std::vector<float>{1, 4, 2, 5}));
  EXPECT_TRUE(fails_with("past the end", [&] { read(state_pickle(3, 2, 1)); }));
  EXPECT_TRUE(fails_with("past the end", [&] { read(state_pickle(1, 1, 4)); }));
  EXPECT_TRUE(fails_with("past the end", [&] { read(state_pickle(6, 0, 0)); }));
  EXPECT_TRUE(fails_with("wrong size", [&] { read(state_pickle(0, 2, 1, 7)); }));
}

TEST(TorchFile, RefusesBadFiles) {
  const std::string pickle = state_pickle(1, 1, 3);
  expect_refusal_of_stand_ins("pytorch_model.bin", read_beside);
  expect_refusal_of_truncations("pytorch_model.bin", torch_archive(pickle), read_beside);
  expect_survival_of_corruptions("pytorch_model.bin", torch_archive(pickle), read_beside);
  expect_survival_of_corruptions("pytorch_model.bin", pickle, read_beside, torch_archive);
}

TEST(TorchFile, RefusesBadFilesOfTheLegacyFormat) {
  const std::string bytes = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\3.}." +
                            state_pickle(1, 1, 3) + "]" + pickled("0") + "a." + bytes_of<int64_t>({6}) +
                            bytes_of<float>({0, 1, 2, 3, 4, 5});
  EXPECT_EQ(values_of(read_as("pytorch_model.bin", bytes).tensors.at("a")), (std::vector<float>{1, 4, 2, 5}));
  expect_refusal_of_truncations("pytorch_model.bin", bytes, read_beside);
  expect_survival_of_corruptions("pytorch_model.bin", bytes, read_beside);
}

TEST(Pickle, RefusesCodeAndExcess) {
  const auto refuses = [](std::string_view cause, const std::string& bytes) {
    return fails_with(cause, [&] { return Pickle(bytes, "a.pt").root().kind; });
  };
  EXPECT_TRUE(refuses("'math.sqrt'", "cmath\nsqrt\n(K\4tR."));
  EXPECT_TRUE(refuses("'torch.load'", pickled("torch") + pickled("load") + "\x93."));
  EXPECT_TRUE(refuses("calls something", "ctorch\nFloatStorage\n)R."));
  EXPECT_TRUE(refuses("instruction 0x81", "ctorch\nTensor\n)\x81."));
  EXPECT_TRUE(refuses("ends early", "X\xff\xff\xff\xff."));
  EXPECT_TRUE(refuses("memo", "Nr\xff\xff\xff\xff."));
  EXPECT_TRUE(refuses("never stored", "Nq\1h\0."s));
  std::string copies = "ccollections\nOrderedDict\nq\0NN\x86q\1("s;
  for (int pair = 0; pair < 2000; ++pair) copies += "h\1";
  copies += "t\x85q\2";
  for (int call = 0; call < 2000; ++call) copies += "h\0h\2R"s;
  EXPECT_TRUE(refuses("too often", copies));
  EXPECT_TRUE(refuses("limit of 128", "N" + std::string(200, '\x85') + "."));
  EXPECT_TRUE(refuses("limit of 2000000", std::string(2'000'001, '(')));
}

TEST(Pickle, AListMayHoldItself) {
  const std::string bytes = "]q\0h\0a."s;
  const Pickle pickle(bytes, "a.pt");
  EXPECT_EQ(pickle.root().items.at(0), &pickle.root());
}

TEST(Llama2c, ReadsARealCheckpoint) {
  const fs::path path = shared_path("data/stories260K/stories260K.bin");
  GRILLE_NEED_FILE(path);
  const auto [args, weights] = read_llama2c(path);
  EXPECT_EQ((Shape{args.dim, args.hidden_dim, args.layers, args.heads, args.kv_heads, args.vocab_size,
                   args.max_length}),
            (Shape{64, 172, 5, 8, 4, 512, 512}));
  EXPECT_EQ(weights.tensors.size(), 5U * 9 + 2);
  EXPECT_EQ(weights.tensors.at("layers.4.attention.wk.weight").shape(), (Shape{32, 64}));
}

TEST(Llama2c, NamesTheFormatsThatItDoesNotRead) {
  const auto read = [](const std::string& bytes) { read_llama2c(ScratchFolder().write("a.bin", bytes)); };
  EXPECT_TRUE(fails_with("version 2 (int8", [&] { read("24ka" + bytes_of<int32_t>({2})); }));
  EXPECT_TRUE(fails_with("GGUF", [&] { read("GGUF"); }));
  EXPECT_TRUE(fails_with("Give the folder", [&] { read(safetensors(entry("a", "[2]", 0, 8))); }));
  EXPECT_TRUE(fails_with("'model_args'", [&] { read(torch_archive(state_pickle(0, 2, 1))); }));
  EXPECT_TRUE(fails_with("not a llama2.c", [&] { read(std::string(100, 'x')); }));
}

TEST(Llama2c, RefusesBadFiles) {
  // An embedding and a head of 3 x 2, three norms of 2, seven matrices of 2 x 2 and RoPE tables of 1 x 2.
  const std::string bytes = bytes_of<int32_t>({2, 2, 1, 1, 1, -3, 1}) + bytes_of(std::vector<float>(48));
  expect_refusal_of_stand_ins("a.bin", read_llama2c);
  expect_refusal_of_truncations("a.bin", bytes, read_llama2c);
  expect_survival_of_corruptions("a.bin", bytes, read_llama2c);
  EXPECT_TRUE(fails_with("too long", [&] { read_llama2c(ScratchFolder().write("a.bin", bytes + "x")); }));
}

}  // namespace
}  // namespace grille::io
