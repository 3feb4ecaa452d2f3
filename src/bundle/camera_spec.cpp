#include "bundle/camera_spec.h"

#include "core/errors.h"
#include "core/naming.h"
#include "transforms/image_fit.h"

namespace tvla {
namespace {

// A change of light or of scene moves a picture away from every camera's usual ones, which is no swap. So a picture
// must be both ordinary for the other camera, and far from ordinary for its own.
bool is_plainly_of(const CameraSpec& other, const CameraSpec& own, const Thumbnail& picture) {
  constexpr double kOrdinary = 2;  // deviations
  constexpr double kMargin = 2;
  if (other.pictures.mean.empty() || own.pictures.mean.empty()) return false;
  const double to_other = other.pictures.distance_to(picture);
  return to_other < kOrdinary && own.pictures.distance_to(picture) > kMargin * std::max(to_other, 1.0);
}

}  // namespace

CameraSpec CameraSpec::read(const Config& entry) {
  CameraSpec camera{.name = entry.get<std::string>("name"),
                    .flip = entry.choice("flip", kFlips, Flip::none),
                    .optional = entry.get("optional", false),
                    .wrist = entry.find<bool>("wrist")};
  if (const auto size = entry.find<std::vector<int>>("size")) {
    if (size->size() != 2 || std::ranges::min(*size) < 1) entry.reject("size", "must be [WIDTH, HEIGHT] in pixels");
    camera.size = {(*size)[0], (*size)[1]};
  }
  const Config pictures = entry.section("pictures");
  if (!entry.has("pictures")) return camera;
  camera.pictures = {pictures.get<std::vector<int>>("mean"), pictures.get<std::vector<int>>("deviation")};
  if (camera.pictures.mean.size() != Thumbnail().size() || camera.pictures.deviation.size() != Thumbnail().size())
    entry.reject("pictures", fmt::format("must have {} values in both `mean` and `deviation`", Thumbnail().size()));
  return camera;
}

Json CameraSpec::to_json() const {
  Json entry = {{"name", name}, {"flip", name_of(flip, kFlips)}, {"optional", optional}};
  if (wrist) entry["wrist"] = *wrist;
  if (size) entry["size"] = {size->width, size->height};
  if (!pictures.mean.empty()) entry["pictures"] = {{"mean", pictures.mean}, {"deviation", pictures.deviation}};
  return entry;
}

bool CameraSpec::is_wrist() const { return wrist.value_or(names_wrist(name)); }

std::optional<Image> CameraSpec::shrunk_as_recorded(const ImageView& frame, int image_size) const {
  if (!size) return std::nullopt;
  const int side = std::max(size->width, size->height);
  if (side >= image_size || side >= std::max(frame.width, frame.height)) return std::nullopt;
  Image image(side, side);
  std::vector<float> values(image.pixels.size());
  ImageFit().apply(frame, Flip::none, side, values);
  std::ranges::transform(values, image.pixels.begin(), to_byte);
  return image;
}

void require_unswapped(std::span<const CameraSpec> cameras, std::span<const ImageView* const> pictures) {
  std::vector<std::string> findings;
  for (std::size_t i = 0; i < cameras.size(); ++i) {
    if (pictures[i] == nullptr || cameras[i].pictures.mean.empty()) continue;
    const Thumbnail picture = thumbnail_of(*pictures[i]);
    const auto source = std::ranges::find_if(
        cameras, [&](const CameraSpec& other) { return is_plainly_of(other, cameras[i], picture); });
    if (source != cameras.end())
      findings.push_back(fmt::format("`{}` shows what `{}` did in training", cameras[i].name, source->name));
  }
  if (findings.size() < 2) return;
  reject("the cameras are swapped: {}. If they are right as they are, set the policy's `check_cameras` to false",
         fmt::join(findings, ", and "));
}

}  // namespace tvla
