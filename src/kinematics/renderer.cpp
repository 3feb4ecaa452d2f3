#include "tvla/kinematics/renderer.h"

#include "core/errors.h"
#include "kinematics/rasteriser.h"

namespace tvla {

struct RobotSurface::Links {
  std::vector<ClusteredMesh> meshes;
  std::size_t triangle_count = 0;
};

RobotSurface::RobotSurface(const Robot& robot, double coarseness) {
  auto links = std::make_shared<Links>();
  for (const Link& link : robot.links) {
    const Mesh mesh = coarseness > 0 ? coarsened(link_mesh(link), coarseness) : link_mesh(link);
    links->triangle_count += mesh.triangles.size();
    links->meshes.emplace_back(mesh);
  }
  links_ = std::move(links);
}

std::size_t RobotSurface::triangle_count() const { return links_->triangle_count; }

double SurfaceImage::coverage() const {
  return 1 - static_cast<double>(std::ranges::count(link, kBackground)) / static_cast<double>(link.size());
}

struct Renderer::Rays {
  SampleGrid grid;
  std::vector<Eigen::Vector2f> by_pixel;
  bool in_pixel_order = false;  // as the grid of an unflipped pinhole camera is
};

Renderer::Renderer(RobotSurface surface, const Camera& camera) : surface_(std::move(surface)), camera_(camera) {
  auto rays = std::make_shared<Rays>(Rays{SampleGrid(camera)});
  rays->by_pixel.resize(camera.width * camera.height, Eigen::Vector2f::Zero());
  for (const RaySample& sample : rays->grid.samples()) rays->by_pixel[sample.pixel] = {sample.x, sample.y};
  rays->in_pixel_order = std::ranges::equal(rays->grid.samples(), std::views::iota(0, camera.width * camera.height), {},
                                            &RaySample::pixel);
  rays_ = std::move(rays);
}

SurfaceImage Renderer::render(std::span<const Pose> X_WL, const Pose& X_WC) const {
  const std::vector<ClusteredMesh>& meshes = surface_.links_->meshes;
  if (X_WL.size() != meshes.size()) reject("render: {} poses were given for {} links", X_WL.size(), meshes.size());
  SurfaceImage image{.camera = camera_, .rays = {rays_, &rays_->by_pixel}};
  const Pose X_CW = X_WC.inverse();
  std::vector<std::pair<double, int>> near_to_far;
  for (int link = 0; link < std::ssize(meshes); ++link) {
    const Pose& X_CL = image.X_CL.emplace_back(X_CW * X_WL[link]);
    if (!X_CL.matrix().allFinite()) reject("render: a pose holds a NaN or an infinity");
    near_to_far.emplace_back((X_CL * meshes[link].centre()).squaredNorm(), link);
  }
  std::ranges::sort(near_to_far);
  Canvas canvas(rays_->grid);
  for (const auto& [distance, link] : near_to_far)
    draw_link(meshes[link], static_cast<std::int16_t>(link), image.X_CL[link], canvas);

  const std::size_t pixels = rays_->by_pixel.size();
  if (rays_->in_pixel_order) {
    image.link = std::move(canvas.link);
    image.depth = std::move(canvas.depth);
    image.depth.resize(pixels);
    return image;
  }
  image.link.assign(pixels, SurfaceImage::kBackground);
  image.depth.assign(pixels, std::numeric_limits<float>::infinity());
  for (std::size_t sample = 0; sample < canvas.link.size(); ++sample) {
    const int pixel = rays_->grid.samples()[sample].pixel;
    image.link[pixel] = canvas.link[sample];
    image.depth[pixel] = canvas.depth[sample];
  }
  return image;
}

}  // namespace tvla
