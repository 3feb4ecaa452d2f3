#include "tvla/kinematics/renderer.h"

#include "core/errors.h"
#include "kinematics/rasteriser.h"

namespace tvla {

struct RobotSurface::Links {
  std::vector<std::vector<TriangleCluster>> clusters;
  std::size_t triangle_count = 0;
};

RobotSurface::RobotSurface(const Robot& robot) {
  auto links = std::make_shared<Links>();
  for (const Link& link : robot.links) {
    const Mesh mesh = link_mesh(link);
    links->triangle_count += mesh.triangles.size();
    links->clusters.push_back(cluster_triangles(mesh));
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
};

Renderer::Renderer(RobotSurface surface, const Camera& camera) : surface_(std::move(surface)), camera_(camera) {
  auto rays = std::make_shared<Rays>(Rays{SampleGrid(camera)});
  rays->by_pixel.resize(camera.width * camera.height, Eigen::Vector2f::Zero());
  for (const RaySample& sample : rays->grid.samples()) rays->by_pixel[sample.pixel] = {sample.x, sample.y};
  rays_ = std::move(rays);
}

SurfaceImage Renderer::render(std::span<const Pose> X_WL, const Pose& X_WC) const {
  const auto& clusters = surface_.links_->clusters;
  if (X_WL.size() != clusters.size()) reject("render: {} poses were given for {} links", X_WL.size(), clusters.size());
  SurfaceImage image{.camera = camera_, .rays = {rays_, &rays_->by_pixel}};
  image.link.assign(rays_->by_pixel.size(), SurfaceImage::kBackground);
  image.depth.assign(rays_->by_pixel.size(), std::numeric_limits<float>::infinity());
  const Pose X_CW = X_WC.inverse();
  for (std::size_t link = 0; link < clusters.size(); ++link) {
    image.X_CL.push_back(X_CW * X_WL[link]);
    if (!image.X_CL.back().matrix().allFinite()) reject("render: a pose holds a NaN or an infinity");
    draw_link(clusters[link], static_cast<int>(link), rays_->grid, image);
  }
  return image;
}

}  // namespace tvla
