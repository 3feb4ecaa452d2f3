#include "core/files.h"

#include "support/support.h"

namespace tvla {
namespace {

std::ptrdiff_t entries_in(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST(AtomicFile, AnAbandonedWriteLeavesTheOldFileAndNothingElse) {
  const test::TemporaryFolder folder;
  write_file(folder / "f", "old");
  AtomicFile(folder / "f").write(std::as_bytes(std::span("new")));
  EXPECT_EQ(read_file(folder / "f"), "old");
  EXPECT_EQ(entries_in(folder.path()), 1);
}

TEST(AtomicFolder, ReplacesTheOldFolderOnlyOnCommit) {
  const test::TemporaryFolder folder;
  write_file(folder / "out/old", "1");
  {
    AtomicFolder next(folder / "out/");
    write_file(next.staging() / "new", "2");
    EXPECT_TRUE(fs::exists(folder / "out/old"));
    next.commit();
  }
  EXPECT_EQ(read_file(folder / "out/new"), "2");
  EXPECT_EQ(entries_in(folder / "out"), 1);
  EXPECT_EQ(entries_in(folder.path()), 1);
}

TEST(ReadFile, NamesAGitLfsPointer) {
  const test::TemporaryFolder folder;
  write_file(folder / "f", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
  EXPECT_THAT(test::rejection([&] { read_file(folder / "f"); }), testing::HasSubstr("git lfs pull"));
}

}  // namespace
}  // namespace tvla
