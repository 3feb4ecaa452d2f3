#include "data/cache.h"

#include <gmock/gmock.h>

namespace tvla {
namespace {

struct Sized {
  std::size_t size = 0;
  std::size_t cost() const { return size; }
};

TEST(Cache, DropsWhatWasUsedLongestAgoToStayInBudget) {
  Cache<Sized> cache(10);
  std::string loads;
  const auto use = [&](const std::string& key, std::size_t size) {
    return std::weak_ptr(cache.get(key, [&] { return loads += key, Sized{size}; }));
  };
  const auto first = use("a", 4);
  const auto second = use("b", 4);
  use("a", 4);
  use("c", 4);
  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
  use("d", 100);
  use("d", 100);
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(loads, "abcd");
}

}  // namespace
}  // namespace tvla
