#include "labels/render_job.h"

#include "core/errors.h"
#include "core/log.h"
#include "labels/camera_settings.h"
#include "labels/pictures.h"
#include "labels/robot_settings.h"
#include "tvla/kinematics/mesh.h"

namespace tvla {
namespace {

void keep_inputs(const RenderRequest& request) {
  for (const fs::path& output : {request.mask, request.out}) {
    if (!output.empty() && output.extension() != ".png") reject("{} will be a PNG file; name it so", output.string());
    std::error_code absent;
    if (fs::equivalent(output, request.over, absent))
      reject("{} is the picture to draw over; write to another file", output.string());
  }
}

}  // namespace

Json run_render(const RenderRequest& request, const Config& settings) {
  if (request.mask.empty() && request.out.empty()) reject("give --mask, or --over and --out");
  keep_inputs(request);
  const UrdfOptions options = read_urdf_options(settings);
  const Intrinsics intrinsics = Intrinsics::read(settings, request.camera);
  settings.reject_unread();

  const Robot robot = load_urdf(request.urdf, options);
  const std::vector<Pose> X_WL = link_poses(robot, request.joints);
  const Pose X_WC = pose_from_row(request.pose, PoseLayout::xyz_xyzw, "--pose");
  std::optional<Image> photograph;
  ImageSize size{intrinsics.camera.width, intrinsics.camera.height};
  if (!request.over.empty()) {
    photograph = read_image(request.over);
    size = {photograph->width, photograph->height};
  }
  if (size.width == 0)
    reject("{} gives no image size; add --set 'size=[WIDTH, HEIGHT]', or --over", request.camera.string());

  const SurfaceImage image = Renderer(RobotSurface(robot), intrinsics.at(size)).render(X_WL, X_WC);
  if (image.coverage() == 0)
    logger().warn("the robot is not in view; --pose is the optical frame (z forward, y down) in the root link");
  if (!request.mask.empty()) write_png(request.mask, silhouette(image));
  if (photograph) {
    cv::Mat picture = to_picture(*photograph, image.camera);
    draw_robot(picture, image);
    write_png(request.out, picture);
  }
  return {{"width", size.width}, {"height", size.height}, {"robot_coverage", image.coverage()}};
}

Json describe_urdf(const fs::path& file, const Config& settings) {
  const UrdfOptions options = read_urdf_options(settings);
  settings.reject_unread();
  const Robot robot = load_urdf(file, options);
  Json joints = Json::object();
  for (const Joint& joint : robot.joints) {
    const bool turns = joint.kind == JointKind::revolute;
    joints[joint.name] = std::isinf(joint.lower)
                             ? fmt::format("{}, no limits", turns ? "revolute" : "prismatic")
                             : fmt::format("{} to {} {}", joint.lower, joint.upper, turns ? "rad" : "m");
  }
  Json links = Json::object();
  std::size_t triangles = 0;
  for (const Link& link : robot.links) {
    const std::size_t own = link_mesh(link).triangles.size();
    links[link.name] = own;
    triangles += own;
  }
  return {
      {"root", robot.links.front().name}, {"joints", joints}, {"triangles", triangles}, {"triangles_by_link", links}};
}

}  // namespace tvla
