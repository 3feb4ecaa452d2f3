#include "train/vocabulary.h"

#include "support/support.h"
#include "transforms/prompt.h"

namespace tvla::test {
namespace {

TEST(Vocabulary, ARefusedInstructionNamesEachCharacterThatWasNotLearnt) {
  const Tokenizer tokenizer(learn_vocabulary({"wipe the table"}), "the test's tokenizer");
  EXPECT_THAT(rejection([&] { tokenizer.check("Wipé thé table", 2, {}); }),
              ::testing::HasSubstr("`W` (U+0057), `é` (U+00E9);"));
}

}  // namespace
}  // namespace tvla::test
