#include "data/pixels.h"

#include <opencv2/imgcodecs.hpp>

#include "support/support.h"

namespace tvla::test {
namespace {

std::string encoded_noise(const std::string& extension, int type) {
  cv::Mat noise(37, 50, type);
  cv::RNG(1).fill(noise, cv::RNG::UNIFORM, 0, noise.depth() == CV_16U ? 65536 : 256);
  std::vector<std::uint8_t> bytes;
  cv::imencode(extension, noise, bytes);
  return {bytes.begin(), bytes.end()};
}

TEST(Pixels, EveryKindOfFileGivesOpenCvsPixels) {
  const std::pair<std::string, int> kinds[] = {{".png", CV_8UC3},  {".png", CV_8UC4}, {".png", CV_8UC1},
                                               {".png", CV_16UC1}, {".jpg", CV_8UC3}, {".jpg", CV_8UC1},
                                               {".bmp", CV_8UC3}};
  for (const auto& [extension, type] : kinds) {
    const std::string file = encoded_noise(extension, type);
    const cv::Mat expected = cv::imdecode(std::vector<std::uint8_t>(file.begin(), file.end()), cv::IMREAD_COLOR_RGB);
    Image image = decode_image(file).value();
    const cv::Mat found(image.height, image.width, CV_8UC3, image.pixels.data());
    // OpenCV drops the low byte of 16 bits, and libpng rounds.
    EXPECT_LE(cv::norm(found, expected, cv::NORM_INF), type == CV_16UC1 ? 1 : 0) << extension << type;
  }
}

TEST(Pixels, ADamagedFileIsRefusedAndNothingIsPrinted) {
  testing::internal::CaptureStderr();
  for (const char* extension : {".png", ".jpg"}) {
    const std::string whole = encoded_noise(extension, CV_8UC3);
    for (std::size_t kept = 0; kept + 32 < whole.size(); kept += 41) {
      EXPECT_FALSE(decode_image(whole.substr(0, kept))) << extension << kept;
      EXPECT_FALSE(decode_image(whole.substr(0, kept) + std::string(whole.size(), 0))) << extension << kept;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Pixels, AWebcamsPaddingIsNoDamage) {
  const std::string plain = encoded_noise(".jpg", CV_8UC3);
  std::string padded = plain;
  padded.insert(padded.size() - 2, 64, '\0');
  EXPECT_EQ(decode_image(padded).value().pixels, decode_image(plain).value().pixels);
}

}  // namespace
}  // namespace tvla::test
