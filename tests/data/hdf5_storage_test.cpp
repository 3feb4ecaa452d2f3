// The file comes from h5py/make_storage.py.

#include "fixtures.h"

namespace tvla::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Recording open_file(std::string_view settings) { return open_dataset(source_path("tests/data/h5py"), settings); }

std::string camera(const std::string& name) {
  return fmt::format("cameras: {{a: {{column: observations/images/{}, order: rgb}}}}", name);
}

Table read_column(const std::string& name) { return open_file("cameras: none").read(0, std::array{name}); }

TEST(H5py, FramesAreTheSameInEveryFilterAndLength) {
  for (const char* const name : {"lzf", "lzf_shuffled", "gzip", "szip", "variable", "variable_lzf", "opaque"}) {
    const Recording recording = open_file(camera(name));
    for (const int t : {2, 0, 1}) {
      std::vector<std::uint8_t> expected;
      for (int y = 0; y < 8; ++y) {
        for (int x = 0; x < 12; ++x) {
          for (int channel = 0; channel < 3; ++channel)
            expected.push_back(50 * t + 10 * (y / 4) + x / 6 + 30 * channel);
        }
      }
      EXPECT_EQ(recording.frame(0, 0, t).pixels, expected) << name;
    }
  }
}

TEST(H5py, NumbersAreTheSameInEveryFilterAndType) {
  std::vector<float> expected;
  for (const float value : {0, 1, 1, 2, 2, 3}) expected.insert(expected.end(), 16, value);
  for (const std::string name : {"lzf", "lzf_shuffled", "gzip", "szip", "scale_offset", "float16", "big_endian"}) {
    EXPECT_EQ(read_column("numbers/" + name).values, expected) << name;
  }
}

TEST(H5py, BooleansAreNumbers) { EXPECT_THAT(read_column("done").values, ElementsAre(0, 0, 1)); }

TEST(H5py, AFilterThatIsNotInstalledIsNamed) {
  EXPECT_THAT(rejection([] { read_column("zstandard"); }), AllOf(HasSubstr("filter 32015"), HasSubstr("gzip or LZF")));
}

TEST(H5py, DepthAmongTheImagesIsNoCamera) {
  EXPECT_THAT(rejection([] { open_file(camera("top_depth")); }), HasSubstr("holds depth"));
}

}  // namespace
}  // namespace tvla::test
