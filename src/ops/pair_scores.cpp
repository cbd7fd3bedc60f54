#include "grille/ops/pair_scores.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/kernels/product.h"

namespace grille {
namespace {

/// One head of one sequence. Its queries are multiplied with all the table's rows that any of them uses.
struct PairBlock {
  const PairRows& pairs;
  int64_t first_query;
  int64_t first_score;
  int64_t first_column;
  int64_t dim;
  int32_t first_row;
  Matrix products;  // scratch: [queries, rows]

  Matrix queries_of(Matrix all) const {
    return all.slice_rows(first_query, pairs.queries).slice_columns(first_column, dim);
  }
  Matrix rows_of(Matrix table) const {
    return table.slice_rows(first_row, products.columns).slice_columns(first_column, dim);
  }

  template <class Visit>
  void for_each_pair(float* scores, Visit visit) const {
    for (int64_t query = 0, pair = 0; query < pairs.queries; ++query) {
      for (int64_t key = 0; key < pairs.keys; ++key, ++pair)
        visit(scores[first_score + pair], products.row(query)[pairs.rows[pair] - first_row]);
    }
  }
};

// A thread takes a head, so the sequences add to the table's gradient in order.
template <class Visit>
void for_each_pair_block(const std::vector<PairRows>& sequences, int64_t heads, int64_t dim, Visit visit) {
  parallel_for(heads, [&](int64_t head) {
    std::vector<float> scratch;
    int64_t query = 0;
    int64_t score = 0;
    for (const PairRows& pairs : sequences) {
      if (!pairs.rows.empty()) {
        const auto [low, high] = std::ranges::minmax(pairs.rows);
        const int64_t rows = high - low + 1;
        scratch.assign(pairs.queries * rows, 0);
        visit(PairBlock{pairs,
                        query,
                        score + head * std::ssize(pairs.rows),
                        head * dim,
                        dim,
                        low,
                        {scratch.data(), pairs.queries, rows, rows}});
      }
      query += pairs.queries;
      score += heads * std::ssize(pairs.rows);
    }
  });
}

}  // namespace

void add_pair_scores(Tape& tape, const Value& scores, const Value& q, const Value& table, int64_t heads,
                     float scale, const std::shared_ptr<const std::vector<PairRows>>& sequences) {
  int64_t queries = 0;
  int64_t pairs = 0;
  bool fits = heads > 0 && q->columns() == table->columns() && q->columns() % heads == 0;
  for (const PairRows& own : *sequences) {
    queries += own.queries;
    pairs += own.queries * own.keys;
    fits = fits && std::ssize(own.rows) == own.queries * own.keys &&
           std::ranges::all_of(own.rows, [&](int32_t row) { return row >= 0 && row < table->rows(); });
  }
  if (!fits || queries != q->rows() || scores->rows() != 1 || scores->columns() != heads * pairs)
    fail("pair scores: the sequences do not fit the queries, the table or the scores.");
  const int64_t dim = q->columns() / heads;
  for_each_pair_block(*sequences, heads, dim, [&](const PairBlock& block) {
    kernels::product({.left = {block.queries_of(q->value.view)},
                      .right = {block.rows_of(table->value.view), true},
                      .out = block.products,
                      .factor = scale});
    block.for_each_pair(scores->value.view.data, [](float& score, float product) { score += product; });
  });

  tape.record(scores, {q, table}, {}, [=, &tape](Buffer& d_scores) {
    Buffer d_q = tape.zeros(q->rows(), q->columns());
    Buffer d_table = tape.zeros(table->rows(), table->columns());
    for_each_pair_block(*sequences, heads, dim, [&](const PairBlock& block) {
      block.for_each_pair(d_scores.view.data, [](float d_score, float& d_product) { d_product += d_score; });
      const Matrix d_rows = block.rows_of(d_table.view);
      kernels::product({.left = {block.products},
                        .right = {block.rows_of(table->value.view)},
                        .out = block.queries_of(d_q.view),
                        .factor = scale});
      kernels::product({.left = {block.products, true},
                        .right = {block.queries_of(q->value.view)},
                        .out = d_rows,
                        .start = d_rows,
                        .factor = scale});
    });
    tape.add_gradient(*q, std::move(d_q));
    tape.add_gradient(*table, std::move(d_table));
  });
}

}  // namespace grille
