#include "support/random_mask.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace grille::testing {
namespace {

using List = std::vector<int64_t>;

struct Data {
  std::string text;
  std::vector<List> rows;  // one for each batch row
};

std::string spell(const List& list) {
  return fmt::format("[{}]", fmt::join(list, ", "));
}

Data random_data(Random& random, int64_t batch, const std::function<List()>& make) {
  if (random.uniform() < 0.5) {
    const List shared = make();
    return {spell(shared), std::vector(batch, shared)};
  }
  Data data;
  for (int64_t row = 0; row < batch; ++row)
    data.text += (row == 0 ? "[" : ", ") + spell(data.rows.emplace_back(make()));
  data.text += "]";
  return data;
}

int64_t block(int64_t position, int64_t size) {
  return static_cast<int64_t>(std::floor(static_cast<double>(position) / static_cast<double>(size)));
}

MaskCase without_data(Random& random, int64_t keys) {
  const int64_t n = random.between(1, random.uniform() < 0.5 ? 5 : keys + 2);
  const int64_t m = random.between(0, keys);
  const auto make = [](std::string text, auto rule) {
    return MaskCase{std::move(text), [rule](int64_t, int64_t, int64_t i, int64_t j) { return rule(i, j); }};
  };
  const std::vector<MaskCase> cases = {
      make("full", [](int64_t, int64_t) { return true; }),
      make("causal", [](int64_t i, int64_t j) { return j <= i; }),
      make("diagonal", [](int64_t i, int64_t j) { return j == i; }),
      make(fmt::format("window({})", n), [=](int64_t i, int64_t j) { return i - n < j && j <= i; }),
      make(fmt::format("band({}, {})", m, n - 1),
           [=](int64_t i, int64_t j) { return i - m <= j && j < i + n; }),
      make(fmt::format("dilated({})", n), [=](int64_t i, int64_t j) { return (i - j) % n == 0; }),
      make(fmt::format("prefix({})", m), [=](int64_t, int64_t j) { return j < m; }),
      make(fmt::format("global_tokens([{}, {}])", m, n),
           [=](int64_t i, int64_t j) { return i == m || i == n || j == m || j == n; }),
      make(fmt::format("chunks({})", n), [=](int64_t i, int64_t j) { return block(i, n) == block(j, n); }),
      make(fmt::format("block_causal({})", n),
           [=](int64_t i, int64_t j) { return block(j, n) <= block(i, n); }),
  };
  return cases[random.between(0, std::ssize(cases) - 1)];
}

MaskCase random_neighborhood(Random& random, int64_t keys) {
  int64_t width = random.between(1, keys);
  while (keys % width != 0) --width;
  const int64_t height = keys / width;
  const int64_t tall = random.between(1, height);
  const int64_t wide = random.between(1, width);
  const auto near = [](int64_t centre, int64_t other, int64_t patch, int64_t side) {
    int64_t first = centre - patch / 2;
    while (first < 0) ++first;
    while (first + patch > side) --first;
    return first <= other && other < first + patch;
  };
  return {fmt::format("neighborhood([{}, {}], [{}, {}])", height, width, tall, wide),
          [=](int64_t, int64_t, int64_t i, int64_t j) {
            return i >= 0 && i < keys && near(i / width, j / width, tall, height) &&
                   near(i % width, j % width, wide, width);
          }};
}

MaskCase random_padding(Random& random, const Extent& extent) {
  const Data keep = random_data(random, extent.batch, [&] {
    List flags(extent.keys);
    const double switching = random.uniform() < 0.5 ? 0.5 : 0.02;
    int64_t flag = random.between(0, 1);
    for (int64_t& each : flags) each = flag = random.uniform() < switching ? 1 - flag : flag;
    return flags;
  });
  return {"padding(" + keep.text + ")",
          [=](int64_t b, int64_t, int64_t, int64_t j) { return keep.rows[b][j] == 1; }};
}

// With a `depth` left, it is `paths`.
MaskCase random_tree(Random& random, const Extent& extent, int depth) {
  const int64_t keys = extent.keys;
  const Data parents = random_data(random, extent.batch, [&] {
    List name = random_permutation(random, keys);
    if (random.uniform() < 0.7) std::ranges::sort(name);
    List list(keys);
    for (int64_t node = 0; node < keys; ++node) {
      const int64_t parent = random.uniform() < 0.8 ? node - 1 : random.between(-1, node - 1);
      list[name[node]] = parent < 0 ? -1 : name[parent];
    }
    return list;
  });
  const MaskCase inner = depth > 0 ? random_mask(random, {keys, keys, extent.batch, extent.heads}, depth - 1)
                                   : MaskCase{"", [](auto...) { return true; }};
  return {depth > 0 ? fmt::format("paths({}, {})", parents.text, inner.text) : "tree(" + parents.text + ")",
          [=](int64_t b, int64_t h, int64_t i, int64_t j) {
            int64_t length = 0;  // of i's path
            int64_t steps = -1;  // from i up to j
            for (; i >= 0 && i < keys; i = parents.rows[b][i], ++length) steps = i == j ? length : steps;
            return steps >= 0 && inner.sees(b, h, length - 1, length - 1 - steps);
          }};
}

MaskCase random_order(Random& random, const Extent& extent) {
  const int64_t keys = extent.keys;
  const Data ranks = random_data(random, extent.batch, [&] {
    List list = random_permutation(random, keys);
    const int64_t tied = random.between(1, 3);
    for (int64_t& rank : list) rank = rank / tied - 2;
    return list;
  });
  const bool strict = random.uniform() < 0.5;
  return {fmt::format("order({}, strict={})", ranks.text, strict),
          [=](int64_t b, int64_t, int64_t i, int64_t j) {
            return i >= 0 && i < keys &&
                   (strict ? ranks.rows[b][j] < ranks.rows[b][i] : ranks.rows[b][j] <= ranks.rows[b][i]);
          }};
}

// One row for all queries, or one for each position, which needs the queries to lie among the keys.
MaskCase random_matrix(Random& random, const Extent& extent) {
  const bool inside = extent.queries <= extent.keys && !extent.q_offset && extent.q_index.empty();
  const double density = random.uniform();
  std::vector<List> rows(inside ? extent.keys : 1, List(extent.keys));
  std::string text;
  for (List& row : rows) {
    for (int64_t& flag : row) flag = random.uniform() < density ? 1 : 0;
    text += spell(row) + ",";
  }
  return {"matrix([" + text + "])",
          [=](int64_t, int64_t, int64_t i, int64_t j) { return rows[inside ? i : 0][j] == 1; }};
}

MaskCase random_documents(Random& random, const Extent& extent, int depth) {
  const int64_t keys = extent.keys;
  int64_t even = random.between(1, keys);
  while (keys % even != 0) --even;
  // Only documents of one length can hold an inner mask with data.
  const bool uneven = random.uniform() < 0.5;
  const Data lengths = random_data(random, extent.batch, [&] {
    List list;
    for (int64_t left = keys; left > 0; left -= list.back())
      list.push_back(uneven ? random.between(0, left) : even);
    return list;
  });
  const MaskCase inner = uneven ? without_data(random, keys)
                                : random_mask(random, {even, even, extent.batch, extent.heads}, depth - 1);
  return {fmt::format("documents({}, {})", lengths.text, inner.text),
          [=](int64_t b, int64_t h, int64_t i, int64_t j) {
            int64_t start = 0;
            for (const int64_t length : lengths.rows[b]) {
              if (start <= std::min(i, j) && std::max(i, j) < start + length)
                return inner.sees(b, h, i - start, j - start);
              start += length;
            }
            return false;
          }};
}

MaskCase random_columns(Random& random, const Extent& extent) {
  const auto edges = [&](int64_t low, int64_t high) {
    return random_data(random, extent.batch, [&] {
      List list(extent.keys);
      for (int64_t& edge : list) edge = random.between(low, high);
      return list;
    });
  };
  const Data begin = edges(0, extent.keys / 2);
  const Data end = edges(extent.keys / 2, extent.keys + 2);
  return {
      fmt::format("columns({}, {})", begin.text, end.text),
      [=](int64_t b, int64_t, int64_t i, int64_t j) { return begin.rows[b][j] <= i && i < end.rows[b][j]; }};
}

MaskCase random_blocks(Random& random, const Extent& extent, int depth) {
  int64_t n = random.between(1, std::min<int64_t>(extent.keys, 7));
  const bool ragged =
      random.uniform() < 0.5;  // then the last block may be short, and the inner mask has no data
  while (!ragged && extent.keys % n != 0) --n;
  const Extent coarse{extent.keys / n, extent.keys / n, extent.batch, extent.heads, 0};
  const MaskCase inner = ragged ? without_data(random, coarse.keys) : random_mask(random, coarse, depth - 1);
  return {fmt::format("blocks({}, {})", n, inner.text),
          [=](int64_t b, int64_t h, int64_t i, int64_t j) { return inner.sees(b, h, block(i, n), j / n); }};
}

MaskCase random_block_diffusion(Random& random, int64_t length) {
  const int64_t n = random.between(1, length);
  return {fmt::format("block_diffusion({}, {})", length, n), [=](int64_t, int64_t, int64_t i, int64_t j) {
            if (i < 0 || i >= 2 * length) return false;
            const int64_t lead = i % length / n - j % length / n;
            if (j < length) return i < length && lead == 0;
            return i < length ? lead > 0 : lead >= 0;
          }};
}

MaskCase random_per_head(Random& random, const Extent& extent, int depth) {
  std::vector<MaskCase> each;
  std::string text;
  for (int64_t head = 0; head < extent.heads; ++head) {
    each.push_back(head > 0 && random.uniform() < 0.3 ? each[random.between(0, head - 1)]
                                                      : random_mask(random, extent, depth - 1));
    text += each.back().text + ",";
  }
  return {"per_head([" + text + "])",
          [=](int64_t b, int64_t h, int64_t i, int64_t j) { return each[h].sees(b, h, i, j); }};
}

}  // namespace

std::vector<int64_t> random_permutation(Random& random, int64_t size) {
  List list(size);
  std::iota(list.begin(), list.end(), 0);
  for (int64_t last = size - 1; last > 0; --last) std::swap(list[last], list[random.between(0, last)]);
  return list;
}

MaskCase random_mask(Random& random, const Extent& extent, int depth) {
  const int64_t kind = random.between(-2, depth > 0 ? 24 : 10);
  if (kind == -2 && extent.keys % 2 == 0) return random_block_diffusion(random, extent.keys / 2);
  if (kind == -1) return random_columns(random, extent);
  if (kind == 22) return random_blocks(random, extent, depth);
  if (kind > 22) return random_tree(random, extent, depth);
  if (kind <= 4) return without_data(random, extent.keys);
  if (kind == 5) return random_neighborhood(random, extent.keys);
  if (kind == 6) return random_padding(random, extent);
  if (kind == 7) return random_tree(random, extent, 0);
  if (kind <= 9) return random_order(random, extent);
  if (kind == 10) return random_matrix(random, extent);
  if (kind <= 12) return random_documents(random, extent, depth);
  if (kind == 13) return random_per_head(random, extent, depth);
  const MaskCase left = random_mask(random, extent, depth - 1);
  if (kind == 14) return {"~" + left.text, [=](auto... pair) { return !left.sees(pair...); }};
  const MaskCase right = random_mask(random, extent, depth - 1);
  if (kind <= 17) {
    return {"(" + left.text + " & " + right.text + ")",
            [=](auto... pair) { return left.sees(pair...) && right.sees(pair...); }};
  }
  return {"(" + left.text + " | " + right.text + ")",
          [=](auto... pair) { return left.sees(pair...) || right.sees(pair...); }};
}

}  // namespace grille::testing
