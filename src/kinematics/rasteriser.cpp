// Robot meshes have far more triangles than the pixels that they cover. So the vector lanes hold triangles, and each
// of the few rays that pass near a cluster is tested against all of them. The test is on rays, not on projected
// edges: it is exact for any lens, and needs no clipping.
#include "kinematics/rasteriser.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinematics/rasteriser.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tvla::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Lanes = hn::CappedTag<float, TriangleCluster::kSize>;
using Floats = hn::Vec<Lanes>;

constexpr Lanes kLanes;
constexpr float kNearest = 0.01F;  // m

// One corner of each triangle, in the camera's frame.
struct Corner {
  Floats x, y, z;
};

struct Triangles {
  Corner a, b, c;
};

struct Interval {
  float low, high;
};

HWY_INLINE Corner place(const float (&coordinates)[3][TriangleCluster::kSize], std::size_t first,
                        const float (&X_CL)[3][4]) {
  Floats placed[3];
  for (int row = 0; row < 3; ++row) {
    placed[row] = hn::Set(kLanes, X_CL[row][3]);
    for (int axis = 0; axis < 3; ++axis) {
      placed[row] =
          hn::MulAdd(hn::Set(kLanes, X_CL[row][axis]), hn::Load(kLanes, coordinates[axis] + first), placed[row]);
    }
  }
  return {placed[0], placed[1], placed[2]};
}

HWY_INLINE Floats least(Floats a, Floats b, Floats c) { return hn::Min(a, hn::Min(b, c)); }
HWY_INLINE Floats most(Floats a, Floats b, Floats c) { return hn::Max(a, hn::Max(b, c)); }

HWY_INLINE Interval extent(Floats a, Floats b, Floats c) {
  return {hn::ReduceMin(kLanes, least(a, b, c)), hn::ReduceMax(kLanes, most(a, b, c))};
}

// Bounds side / z over the part of a box that lies beyond the nearest plane.
HWY_INLINE Interval divided(Interval side, Interval z) {
  return {side.low / (side.low < 0 ? kNearest : z.high), side.high / (side.high > 0 ? kNearest : z.high)};
}

// The rectangle of the plane z = 1 that the triangles lie in; empty if they are all behind the camera.
HWY_INLINE std::array<Interval, 2> outline(const Triangles& triangles) {
  const auto& [a, b, c] = triangles;
  if (HWY_UNLIKELY(!hn::AllTrue(kLanes, hn::Gt(least(a.z, b.z, c.z), hn::Set(kLanes, kNearest))))) {
    const Interval z = extent(a.z, b.z, c.z);
    if (z.high <= kNearest) return {{{1e9F, -1e9F}, {1e9F, -1e9F}}};
    return {divided(extent(a.x, b.x, c.x), z), divided(extent(a.y, b.y, c.y), z)};
  }
  const Floats one = hn::Set(kLanes, 1);
  const Floats per_a = one / a.z;
  const Floats per_b = one / b.z;
  const Floats per_c = one / c.z;
  return {extent(a.x * per_a, b.x * per_b, c.x * per_c), extent(a.y * per_a, b.y * per_b, c.y * per_c)};
}

// Shears space so that the ray is the z axis. Two triangles then compute their common edge's weight from the same
// numbers, with opposite signs, and no ray slips between them. That needs -ffp-contract=off.
HWY_INLINE void draw_sample(const Triangles& triangles, const RaySample& sample, std::int16_t link, float* depths,
                            std::int16_t* links) {
  const auto shear = [&](const Corner& corner) HWY_ATTR {
    return Corner{hn::NegMulAdd(hn::Set(kLanes, sample.x), corner.z, corner.x),
                  hn::NegMulAdd(hn::Set(kLanes, sample.y), corner.z, corner.y), corner.z};
  };
  const Corner a = shear(triangles.a);
  const Corner b = shear(triangles.b);
  const Corner c = shear(triangles.c);
  const Floats weight_a = b.x * c.y - b.y * c.x;
  const Floats weight_b = c.x * a.y - c.y * a.x;
  const Floats weight_c = a.x * b.y - a.y * b.x;
  const auto inside = hn::Or(hn::Ge(least(weight_a, weight_b, weight_c), hn::Zero(kLanes)),
                             hn::Le(most(weight_a, weight_b, weight_c), hn::Zero(kLanes)));
  if (hn::AllFalse(kLanes, inside)) return;
  // A triangle seen edge on gives NaN here, and fails the comparison.
  const Floats z =
      hn::MulAdd(weight_a, a.z, hn::MulAdd(weight_b, b.z, weight_c * c.z)) / (weight_a + weight_b + weight_c);
  const auto hit = hn::And(inside, hn::Gt(z, hn::Set(kLanes, kNearest)));
  const float before = depths[sample.pixel];
  const float depth = hn::ReduceMin(kLanes, hn::IfThenElse(hit, z, hn::Set(kLanes, before)));
  depths[sample.pixel] = std::min(depth, before);
  links[sample.pixel] = depth < before ? link : links[sample.pixel];
}

void draw_clusters(std::span<const TriangleCluster> clusters, const float (&X_CL)[3][4], std::int16_t link,
                   const SampleGrid& grid, float* depths, std::int16_t* links) {
  for (const TriangleCluster& cluster : clusters) {
    for (std::size_t first = 0; first < TriangleCluster::kSize; first += hn::Lanes(kLanes)) {
      const auto& [a, b, c] = cluster.coordinates;
      const Triangles triangles{place(a, first, X_CL), place(b, first, X_CL), place(c, first, X_CL)};
      const auto [x, y] = outline(triangles);
      const auto [first_column, end_column] = grid.columns().bins(x.low, x.high);
      const auto [first_row, end_row] = grid.rows().bins(y.low, y.high);
      if (first_column >= end_column) continue;
      for (int row = first_row; row < end_row; ++row) {
        for (const RaySample& sample : grid.samples(row, first_column, end_column)) {
          draw_sample(triangles, sample, link, depths, links);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tvla::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tvla {

HWY_EXPORT(draw_clusters);

void draw_link(std::span<const TriangleCluster> clusters, int link, const SampleGrid& grid, SurfaceImage& image) {
  float X_CL[3][4];
  Eigen::Map<Eigen::Matrix<float, 3, 4, Eigen::RowMajor>> rows(X_CL[0]);
  rows = image.X_CL[link].affine().cast<float>();
  HWY_DYNAMIC_DISPATCH(draw_clusters)(clusters, X_CL, static_cast<std::int16_t>(link), grid, image.depth.data(),
                                      image.link.data());
}

}  // namespace tvla
#endif
