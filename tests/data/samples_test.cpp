#include "data/inspection.h"
#include "fixtures.h"

namespace tvla::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

fs::path dataset(const std::string& name) { return sample_path("datasets/" + name); }

TEST(SampleDatasets, FrankaLacksVideosAndUsualColumns) {
  SKIP_WITHOUT_SAMPLES();
  const fs::path path = dataset("v21_franka_sim");
  EXPECT_THAT(rejection([&] { open_dataset(path); }),
              AllOf(HasSubstr("video.base_view_2/episode_000002.mp4"), Not(HasSubstr("ego_view"))));
  const Recording recording = open_dataset(path, "{cameras: {base: video.base_view}, skip_bad_episodes: true}");
  EXPECT_EQ(recording.episodes().at(0).id, 2);
  EXPECT_EQ(recording.frame_count(), 398);
  EXPECT_EQ(recording.frame(0, 0, 397).width, 640);
  EXPECT_THAT(rejection([&] { recording.state(0); }), HasSubstr("state.joints"));
  EXPECT_NEAR(recording.read(0, std::vector<std::string>{"state.joints"}).row(0)[1], -0.785, 0.01);
}

TEST(SampleDatasets, DroidLacksTwoCamerasAndAnInstruction) {
  SKIP_WITHOUT_SAMPLES();
  const fs::path path = dataset("v30_droid");
  EXPECT_THAT(rejection([&] { open_dataset(path); }), AllOf(HasSubstr("wrist_image"), HasSubstr("exterior_image_1")));
  const Recording recording = open_dataset(path, "cameras: {side: observation.image.exterior_image_2_left}");
  EXPECT_EQ(recording.frame_count(), 722);
  EXPECT_EQ(recording.frame(0, 0, 5).pixels, recording.frames(0, 0, std::array{0, 1, 2, 3, 4, 5, 6, 7})[5].pixels);
  EXPECT_THAT(describe_recording(recording)["warnings"].dump(), HasSubstr("no instruction"));
}

TEST(SampleDatasets, ReachyLacksItsVideo) {
  SKIP_WITHOUT_SAMPLES();
  const fs::path path = dataset("v30_reachy2_no_video");
  EXPECT_THAT(rejection([&] { open_dataset(path); }), HasSubstr("observation.image/chunk-000/file-000.mp4"));
  const Recording recording = open_dataset(path, "cameras: none");
  EXPECT_EQ(recording.frame_count(), 899);
  EXPECT_EQ(recording.action(2).width, 19);
  EXPECT_EQ(recording.instruction(2, 0), "place the apple in the plate");
}

TEST(SampleDatasets, AnotherWritersFilesLoad) {
  SKIP_WITHOUT_SAMPLES();
  for (const std::string name : {"lerobotv2", "lerobotv2-image", "lerobotv3"}) {
    const Recording recording = open_dataset(dataset("synthetic_fixtures/" + name));
    EXPECT_EQ(recording.frame_count(), 6) << name;
    EXPECT_FLOAT_EQ(recording.action(0).row(1)[0], 0.05F) << name;
    EXPECT_EQ(recording.frame(1, 0, 2).height, 64) << name;
  }
}

}  // namespace
}  // namespace tvla::test
