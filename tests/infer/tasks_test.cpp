#include "grille/infer/tasks.h"

#include <numeric>

#include "grille/core/random.h"
#include "infer/fixture.h"
#include "support/near.h"
#include "support/thread_count.h"

namespace grille {
namespace {

using Evaluate = testing::WithTinyModel;

TEST_F(Evaluate, AnItemHasTheSameBitsInAnyOrderBatchAndThreads) {
  Random random(61);
  const auto words = [&](int64_t most) {
    std::string made;
    for (int64_t count = random.between(1, most); count > 0; --count)
      made += std::array{" good", " bad", " a", " dog!"}[random.between(0, 3)];
    return made;
  };
  std::vector<TaskItem> items(70);
  for (TaskItem& item : items) {
    const std::string context = words(25);
    for (int64_t count = random.between(1, 4); count > 0; --count)
      item.choices.push_back({context, words(4)});
    item.line = &item - items.data();
  }
  const TaskResult expected = evaluate(tiny, items);
  const TaskResult unshared = evaluate(tiny, items, {.shares = false});
  for (size_t index = 0; index < items.size(); ++index)
    EXPECT_TRUE(testing::all_near(unshared.items[index].scores, expected.items[index].scores, 1e-4));
  std::vector<int64_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  for (const auto& [count, batch_size] : {std::pair{1, 1}, {3, 7}, {2, 64}}) {
    const testing::ThreadCountScope threads(count);
    shuffle(order, random);
    std::vector<TaskItem> shuffled;
    shuffled.reserve(order.size());
    for (const int64_t index : order) shuffled.push_back(items[index]);
    for (const std::span<const TaskItem> part :
         {std::span(shuffled).first(9 * count), std::span(shuffled).subspan(9 * count)}) {
      const TaskResult result = evaluate(tiny, part, {.batch_size = batch_size});
      for (size_t index = 0; index < part.size(); ++index)
        EXPECT_EQ(result.items[index].scores, expected.items[part[index].line].scores);
    }
  }
}

}  // namespace
}  // namespace grille
