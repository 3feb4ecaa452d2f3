#include "control/camera_watch.h"

namespace tvla {
namespace {

/// About half a degree for a usual arm, in whatever unit it has. A gripper may well be out of sight.
double visible_step(const Dimension& action, const JointLimits& limits) {
  constexpr double kSecondsAtTopSpeed = 0.005;
  constexpr double kShareOfRange = 0.002;
  if (action.kind == Quantity::gripper) return INFINITY;
  return std::min(kSecondsAtTopSpeed * limits.velocity, kShareOfRange * (limits.upper - limits.lower));
}

}  // namespace

CameraWatch::CameraWatch(const ControlSettings& settings, const Exchange& exchange)
    : settings_(settings),
      exchange_(exchange),
      command_at_move_(settings.width()),
      state_at_move_(settings.info.state.size()),
      pictures_(settings.info.cameras.size()) {
  for (int i = 0; i < settings.width(); ++i) {
    visible_step_.push_back(visible_step(settings.info.actions[i], settings.options.limits[i]));
  }
}

void CameraWatch::begin_episode(std::uint64_t episode, std::span<const double> command) {
  episode_ = episode;
  since_start_ = 0;
  moves_ = 0;
  std::ranges::copy(command, command_at_move_.begin());
  std::ranges::fill(pictures_, Picture{});
}

std::optional<Status> CameraWatch::check(double time, double seconds, std::span<const double> command,
                                         std::span<const double> state) {
  since_start_ += seconds;
  if (!settings_.options.allow_repeated_pictures) count_moves(command, state);
  for (std::size_t camera = 0; camera < pictures_.size(); ++camera) {
    const std::optional<Status> fault = check_camera(camera, time, seconds);
    // After a reset by another thread, what was read may belong to the next episode, which the next tick begins.
    if (fault && exchange_.episode == episode_) return fault;
  }
  return std::nullopt;
}

// The command says how far the arm went, free of sensor noise. A state that stays the same says that it did not go.
void CameraWatch::count_moves(std::span<const double> command, std::span<const double> state) {
  bool is_far = false;
  for (std::size_t i = 0; i < command.size(); ++i) {
    is_far |= std::abs(command[i] - command_at_move_[i]) > visible_step_[i];
  }
  if (!is_far || (!state.empty() && std::ranges::equal(state, state_at_move_))) return;
  ++moves_;
  std::ranges::copy(command, command_at_move_.begin());
  std::ranges::copy(state, state_at_move_.begin());
}

std::optional<Status> CameraWatch::check_camera(std::size_t camera, double time, double seconds) {
  const double timeout = settings_.options.camera_timeout;
  const Exchange::CameraReport& report = exchange_.cameras[camera];
  if (report.episode != episode_) {
    // An optional camera may stay away for a whole episode, but may not fail in the middle of one.
    if (since_start_ > timeout && !settings_.info.cameras[camera].optional) return Status::camera_frozen;
    return std::nullopt;
  }

  Picture& picture = pictures_[camera];
  if (const std::uint64_t number = report.pictures; number != picture.number) picture = {number, moves_};
  // Most of the first move may have come before the picture, so it takes a second one.
  if (moves_ - picture.first_move >= 2) picture.outdated_for += seconds;

  const double age = time - report.newest_frame;
  if (age > timeout || picture.outdated_for > timeout) return Status::camera_frozen;
  if (age < -timeout) return Status::clock_jump;
  return std::nullopt;
}

}  // namespace tvla
