#include "data/pixels.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace tvla {
namespace {

cv::Mat as_matrix(const Image& image) {
  return {image.height, image.width, CV_8UC3, const_cast<std::uint8_t*>(image.pixels.data())};
}

}  // namespace

std::optional<Image> decode_image(std::string_view encoded) try {
  const cv::Mat decoded = cv::imdecode(cv::_InputArray(encoded.data(), static_cast<int>(encoded.size())),
                                       cv::IMREAD_COLOR_RGB | cv::IMREAD_IGNORE_ORIENTATION);
  if (decoded.empty()) return std::nullopt;
  Image image(decoded.cols, decoded.rows);
  decoded.copyTo(as_matrix(image));
  return image;
} catch (const cv::Exception&) {
  return std::nullopt;
}

std::string encode_png(const Image& image) {
  cv::Mat bgr;
  cv::cvtColor(as_matrix(image), bgr, cv::COLOR_RGB2BGR);
  std::vector<std::uint8_t> encoded;
  cv::imencode(".png", bgr, encoded);
  return {encoded.begin(), encoded.end()};
}

void reorient(Image& image, Flip flip, ChannelOrder order) {
  cv::Mat pixels = as_matrix(image);
  if (reverses_y(flip)) cv::flip(pixels, pixels, 0);
  if (reverses_x(flip)) cv::flip(pixels, pixels, 1);
  if (order == ChannelOrder::bgr) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2RGB);
}

}  // namespace tvla
