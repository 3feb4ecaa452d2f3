#include "core/safetensors.h"

#include "support/support.h"

namespace tvla {
namespace {

using test::rejection;
using testing::ElementsAre;
using testing::HasSubstr;

std::string file_with(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + std::string(data_bytes, '\0');
}

Safetensors parse(const std::string& bytes) { return {std::as_bytes(std::span(bytes)), "file"}; }

TEST(Safetensors, ReadsAFileThatThePythonPackageWrote) {
  const Safetensors file(test::source_path("tests/golden/lerobot/observations.safetensors"));
  EXPECT_THAT(file.at("images.observation.images.front").shape, ElementsAre(2, 240, 320, 3));
  EXPECT_EQ(file.at("state").type, DataType::f32);
  EXPECT_THAT(file.metadata().at("task"), HasSubstr("red_cube"));
}

TEST(Safetensors, RejectsEveryTruncationOfWhatItWrote) {
  const test::TemporaryFolder folder;
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  SafetensorsWriter writer(folder / "f", std::vector<ArrayInfo>{{"w", DataType::f32, {2, 3}}});
  writer.write(std::as_bytes(std::span(values)));
  writer.commit();
  const std::string bytes = read_file(folder / "f");
  EXPECT_TRUE(std::ranges::equal(parse(bytes).at("w").bytes, std::as_bytes(std::span(values))));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(rejection([&] { parse(bytes.substr(0, size)); }), HasSubstr("cut short"));
  }
}

TEST(Safetensors, RejectsHeadersThatContradictThemselves) {
  for (const char* entry : {R"("shape":[3],"data_offsets":[0,8])", R"("shape":[-2],"data_offsets":[8,0])",
                            R"("shape":[4611686018427387904,4],"data_offsets":[0,0])"}) {
    EXPECT_THAT(rejection([&] { parse(file_with(fmt::format(R"({{"w":{{"dtype":"F32",{}}}}})", entry), 8)); }),
                HasSubstr("`w`"));
  }
  const std::string overlapping = R"({"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},
                                      "b":{"dtype":"U8","shape":[4],"data_offsets":[2,6]}})";
  EXPECT_THAT(rejection([&] { parse(file_with(overlapping, 6)); }), HasSubstr("overlap"));
}

}  // namespace
}  // namespace tvla
