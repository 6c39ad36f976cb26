#include <cmath>
#include <map>
#include <numeric>

#include "runtime/retrieval/search.h"
#include "tests/backends/backend_suite.h"

namespace troupe::testing {
namespace {

using Vector = std::vector<float>;
using Draw = std::function<Vector(std::mt19937&, size_t width)>;

Vector normal(std::mt19937& random, size_t width, float centre, float spread) {
  Vector vector(width);
  for (float& number : vector) number = centre + spread * std::normal_distribution<float>()(random);
  return vector;
}

const std::map<std::string, Draw> kDraws{
    {"plain", [](std::mt19937& random, size_t width) { return normal(random, width, 0, 1); }},
    {"near_equal",
     [](std::mt19937& random, size_t width) {
       return normal(random, width, random() % 2 * 2 - 1.0F, 1e-4F);
     }},
    {"of_any_length",
     [](std::mt19937& random, size_t width) {
       return normal(random, width, 0, std::pow(10.0F, random() % 61 - 30.0F));
     }},
    {"tied",
     [](std::mt19937& random, size_t width) {
       Vector vector(width);
       if (random() % 4 > 0) vector[random() % std::min<size_t>(width, 3)] = 1 << random() % 2;
       return vector;
     }},
};

long double true_score(Similarity similarity, const Vector& query, const Vector& item) {
  const auto sum = [&](auto term) {
    long double total = 0;
    for (size_t i = 0; i < query.size(); ++i) total += term(query[i], item[i]);
    return total;
  };
  using Wide = long double;
  if (similarity == Similarity::l2) return -sum([](Wide q, Wide x) { return (q - x) * (q - x); });
  const Wide dot = sum(std::multiplies<Wide>());
  if (similarity == Similarity::inner_product || dot == 0) return dot;
  return dot / std::sqrt(sum([](Wide q, Wide) { return q * q; }) *
                         sum([](Wide, Wide x) { return x * x; }));
}

void expect_brute_force(Similarity similarity, const Query& query, const std::vector<Vector>& items,
                        size_t k, bool is_exact) {
  std::vector<std::pair<long double, uint32_t>> ranked;
  for (uint32_t item = 0; item < items.size(); ++item) {
    if (!std::ranges::binary_search(query.excluded, item))
      ranked.emplace_back(-true_score(similarity, query.vector, items[item]), item);
  }
  std::ranges::sort(ranked);
  ASSERT_EQ(query.best.size(), std::min(k, ranked.size()));
  for (size_t rank = 0; rank < query.best.size(); ++rank) {
    const Match match = query.best[rank];
    const long double expected = -ranked[rank].first;
    // Only scores that a double cannot tell apart may come in another order.
    for (const long double score :
         {true_score(similarity, query.vector, items[match.item]), 1.0L * match.score})
      ASSERT_LE(std::fabs(score - expected), 1e-11 * std::fabs(expected)) << "rank " << rank;
    if (is_exact) {
      ASSERT_EQ(match.item, ranked[rank].second) << "rank " << rank;
    }
  }
}

void search(Backend& backend, Similarity similarity, const std::vector<Vector>& items,
            size_t block_items, size_t k, std::span<Query> queries) {
  Searcher searcher(backend, 2, k);
  for (uint32_t first = 0; first < items.size(); first += block_items) {
    Vector numbers;
    std::vector<uint32_t> rows(std::min(block_items, items.size() - first));
    std::ranges::iota(rows, 0);
    for (const uint32_t row : rows) numbers.append_range(items[first + row]);
    searcher.scan(
        ItemBlock(backend, similarity, first, {items[0].size(), Buffer::holding(numbers), rows}),
        queries);
  }
  Searcher::finish(queries);
}

TEST_P(BackendSuite, FindsTheTopKOfABruteForce) {
  for (const auto& [name, draw] : kDraws) {
    for (uint32_t seed = 0; seed < 18; ++seed) {
      SCOPED_TRACE(name + ", seed " + std::to_string(seed));
      std::mt19937 random(seed);
      const auto similarity = static_cast<Similarity>(seed % 3);
      const size_t width = std::array{1, 2, 7, 16, 130, 259}[random() % 6];
      std::vector<Vector> items(std::array{1, 65, 3000}[seed / 3 % 3]);
      for (Vector& item : items) item = draw(random, width);
      const size_t k = std::array{1, 10, 100}[random() % 3];
      std::vector<Query> queries(13);
      for (Query& query : queries) {
        query.vector = draw(random, width);
        for (uint32_t item = 0; item < items.size() && seed % 2 == 0; item += 1 + random() % 9)
          query.excluded.push_back(item);
      }
      search(*backend, similarity, items, seed < 9 ? 4096 : 700, k, queries);
      for (const Query& query : queries)
        expect_brute_force(similarity, query, items, k, name == "tied");
    }
  }
}

TEST_P(BackendSuite, FindsTheTopKOfItemsThatGetEverBetter) {
  std::vector<Vector> items(5000);
  for (size_t item = 0; item < items.size(); ++item) items[item] = {static_cast<float>(item), 1};
  std::vector<Query> queries{{{1, 0}}, {{-1, 0}}};
  search(*backend, Similarity::inner_product, items, items.size(), 3, queries);
  for (const Query& query : queries)
    expect_brute_force(Similarity::inner_product, query, items, 3, true);
}

}  // namespace
}  // namespace troupe::testing
