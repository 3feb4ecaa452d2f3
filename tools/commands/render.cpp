#include "command.h"
#include "labels/render_job.h"

namespace tvla {
namespace {

const Command kRender("render", "Draw a robot in one pose, as a mask or over a picture", [](CLI::App& app) {
  const auto request = std::make_shared<RenderRequest>();
  app.add_option("URDF", request->urdf, "The robot")->required();
  app.add_option("--camera", request->camera, "A calibration file with the intrinsics")->required();
  app.add_option("--pose", request->pose, "X Y Z QX QY QZ QW: the optical frame in the root link")
      ->expected(7)
      ->required();
  app.add_option("--joints", request->joints, "The independent joints in tree order, as `tvla inspect` lists them");
  app.add_option("--mask", request->mask, "The PNG file to write, white on the robot");
  CLI::Option* const over = app.add_option("--over", request->over, "A picture to draw the robot over");
  over->needs(app.add_option("--out", request->out, "The PNG file to write that to")->needs(over));
  return
      [request](const Overrides& overrides) { return run_render(*request, Config::parse("", "settings", overrides)); };
});

}  // namespace
}  // namespace tvla
