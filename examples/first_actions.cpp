// Loads a bundle and prints the actions for one grey observation: first_actions BUNDLE "instruction"

#include <tvla/rollout.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw tvla::InputError("usage: first_actions BUNDLE INSTRUCTION");
  const tvla::Policy policy(argv[1]);
  tvla::Rollout rollout(policy);
  rollout.reset(argv[2]);

  const std::vector<std::uint8_t> pixels(640 * 480 * 3, 128);
  tvla::Observation observation{.time = 0, .state = std::vector(policy.info().state.size(), 0.0)};
  for (const tvla::CameraInfo& camera : policy.info().cameras) {
    observation.images.push_back({camera.name, {pixels.data(), 640, 480}});
  }

  const tvla::ActionChunk chunk = rollout.act(observation);
  for (int row = 0; row < chunk.rows(); ++row) {
    for (const double action : chunk.row(row)) std::cout << action << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return dynamic_cast<const tvla::InputError*>(&error) != nullptr ? 2 : 1;
}
