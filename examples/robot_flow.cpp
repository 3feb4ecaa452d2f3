// Prints how far a robot's surface moves in the picture when its first joint turns: robot_flow ROBOT.urdf
#include <tvla/kinematics/flow.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: robot_flow ROBOT.urdf");
  const tvla::Robot robot = tvla::load_urdf(argv[1]);
  const tvla::Renderer renderer(tvla::RobotSurface(robot), tvla::Camera::from_field_of_view(224, 224, 0.8));
  const tvla::Pose behind(Eigen::Translation3d(-1.5, 0, 0.4));  // looking along x
  const tvla::Pose X_WC = tvla::to_optical(behind, tvla::CameraAxes::ros_body);

  std::vector<double> q(robot.joints.size());
  const tvla::SurfaceImage before = renderer.render(tvla::link_poses(robot, q), X_WC);
  q.at(0) = 0.2;
  const tvla::SurfaceImage after = renderer.render(tvla::link_poses(robot, q), X_WC);
  for (const tvla::PixelFlow& pixel : tvla::surface_flow(before, after)) {
    std::cout << pixel.x << ' ' << pixel.y << ' ' << pixel.dx << ' ' << pixel.dy << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
