#include "data/pixels.h"

#include <png.h>
#include <turbojpeg.h>

#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace tvla {
namespace {

constexpr int kLongestSide = 16384;

cv::Mat as_matrix(const Image& image) {
  return {image.height, image.width, CV_8UC3, const_cast<std::uint8_t*>(image.pixels.data())};
}

std::optional<Image> decode_png(std::string_view encoded) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> release(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, encoded.data(), encoded.size()) == 0 ||
      std::max(png.width, png.height) > kLongestSide) {
    return std::nullopt;
  }
  png.format = PNG_FORMAT_RGBA;            // asked for RGB, libpng would blend with a background
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // or it would brighten 16-bit values
  Image image(static_cast<int>(png.width), static_cast<int>(png.height));
  const cv::Mat with_alpha(image.height, image.width, CV_8UC4);
  if (png_image_finish_read(&png, nullptr, with_alpha.data, 0, nullptr) == 0) return std::nullopt;
  cv::cvtColor(with_alpha, as_matrix(image), cv::COLOR_RGBA2RGB);
  return image;
}

std::optional<Image> decode_jpeg(std::string_view encoded) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  // Webcams pad between the parts of a whole picture. Every other warning means that pixels were made up.
  const auto is_whole = [&](int status) {
    return status == 0 ||
           (tj3GetErrorCode(decoder.get()) == TJERR_WARNING &&
            std::string_view(tj3GetErrorStr(decoder.get())).find("extraneous") != std::string_view::npos);
  };
  const auto* const bytes = reinterpret_cast<const unsigned char*>(encoded.data());
  if (!is_whole(tj3DecompressHeader(decoder.get(), bytes, encoded.size()))) return std::nullopt;
  const int width = tj3Get(decoder.get(), TJPARAM_JPEGWIDTH);
  const int height = tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT);
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestSide) return std::nullopt;
  Image image(width, height);
  if (!is_whole(tj3Decompress8(decoder.get(), bytes, encoded.size(), image.pixels.data(), 0, TJPF_RGB)))
    return std::nullopt;
  return image;
}

std::optional<Image> decode_other(std::string_view encoded) try {
  const cv::Mat decoded = cv::imdecode(cv::_InputArray(encoded.data(), static_cast<int>(encoded.size())),
                                       cv::IMREAD_COLOR_RGB | cv::IMREAD_IGNORE_ORIENTATION);
  if (decoded.empty()) return std::nullopt;
  Image image(decoded.cols, decoded.rows);
  decoded.copyTo(as_matrix(image));
  return image;
} catch (const cv::Exception&) {
  return std::nullopt;
}

}  // namespace

// OpenCV lets libpng and libjpeg print their complaints, and passes on a damaged JPEG's made-up pixels.
std::optional<Image> decode_image(std::string_view encoded) {
  if (encoded.starts_with("\x89PNG")) return decode_png(encoded);
  if (encoded.starts_with("\xFF\xD8")) return decode_jpeg(encoded);
  return decode_other(encoded);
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
