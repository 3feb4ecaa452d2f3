#pragma once

#include <Eigen/Core>

#include "data/recording.h"
#include "labels/robot_settings.h"

namespace tvla {

/// Turns a dataset's columns into a robot's joint values.
class JointReader {
 public:
  /// Rejects a joint that nothing in the dataset feeds.
  JointReader(const RobotSettings& settings, Recording recording);

  /// [joint, frame], in rad and m. Rejects values far outside the URDF's limits, which are in another unit or order.
  Eigen::MatrixXd read(int episode) const;

  /// Whether the joints are what the arm was told, which runs ahead of the arm that the images show.
  bool reads_commands() const;

 private:
  struct Source {
    Joint joint;
    JointFeed feed;
    int element = 0;
  };

  Recording recording_;
  std::vector<Source> sources_;
};

}  // namespace tvla
