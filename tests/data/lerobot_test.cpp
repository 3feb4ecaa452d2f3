#include <cmath>
#include <fstream>
#include <numeric>

#include "data/inspection.h"
#include "data/parquet_writer.h"
#include "data/video_writer.h"
#include "fixtures.h"

namespace tvla::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Integers = std::vector<std::int64_t>;

const VideoEncoding kQuick{"libx264", "preset=ultrafast:g=10:threads=1"};

/// Datasets put together file by file, so that each part can be wrong on its own.
class Assembled : public testing::Test {
 protected:
  void write_info(const std::string& version, double fps, const std::string& rows, const std::string& videos) const {
    const Json features = {{"action", {{"dtype", "float32"}, {"shape", {1}}, {"names", {{"motors", {"grip"}}}}}},
                           {"cam", {{"dtype", "video"}, {"shape", {3, 32, 64}}}}};
    const Json info = {{"codebase_version", version}, {"fps", fps},           {"chunks_size", 100},
                       {"data_path", rows},           {"video_path", videos}, {"features", features}};
    write_file(folder / "meta/info.json", info.dump());
  }

  static RowGroup rows_of(std::int64_t episode, int length, double fps = 30) {
    Integers frames(length);
    std::iota(frames.begin(), frames.end(), 0);
    std::vector<float> times;
    for (const std::int64_t frame : frames) times.push_back(static_cast<float>(frame / fps));
    return {{"action", times},
            {"timestamp", times},
            {"frame_index", frames},
            {"episode_index", Integers(length, episode)},
            {"task_index", Integers(length, 0)}};
  }

  static void write_video(const fs::path& file, int frames, double fps = 30, int dropped = -1,
                          const VideoEncoding& encoding = kQuick) {
    VideoWriter video(file, kFrameSize, fps, encoding);
    for (int frame = 0; frame < frames; ++frame) frame == dropped ? video.skip() : video.add(numbered_frame(frame));
    video.finish();
  }

  /// Every episode has the same `length` frames.
  void write_v2(int episodes, int length, const VideoEncoding& encoding = kQuick) const {
    write_info("v2.0", 30, "rows/{episode_index:04d}.parquet", "{video_key}/{episode_chunk}/{episode_index}.mp4");
    write_file(folder / "meta/tasks.jsonl", "{\"task_index\": 0, \"task\": \"wave\"}\r\n\r\n");
    write_video(video_of(0), length, 30, -1, encoding);
    std::string list;
    for (int episode = 0; episode < episodes; ++episode) {
      list += Json{{"episode_index", episode}, {"length", length}}.dump() + "\n";
      write_rows(episode, rows_of(episode, length));
      fs::create_directories(video_of(episode).parent_path());
      if (episode > 0) fs::copy_file(video_of(0), video_of(episode));
    }
    write_file(folder / "meta/episodes.jsonl", list);
  }
  fs::path video_of(int episode) const { return folder / fmt::format("cam/{}/{}.mp4", episode / 100, episode); }
  fs::path rows_file(int episode) const { return folder / fmt::format("rows/{:04}.parquet", episode); }
  void write_rows(int episode, const RowGroup& rows) const { write_parquet(rows_file(episode), {&rows, 1}); }

  /// Episodes of one length in "all.mp4", which the test writes, starting at the times in `from`.
  void write_v3(int length, double fps, const std::vector<double>& from) const {
    write_info("v3.0", fps, "all.parquet", "all.mp4");
    const RowGroup tasks = {{"task_index", Integers{0}}, {"task", std::vector<std::string>{"wave"}}};
    write_parquet(folder / "meta/tasks.parquet", {&tasks, 1});
    std::vector<RowGroup> groups;
    Integers ids;
    std::vector<double> to;
    for (const double start : from) {
      ids.push_back(std::ssize(ids));
      groups.push_back(rows_of(ids.back(), length, fps));
      to.push_back(start + length / fps);
    }
    write_parquet(folder / "all.parquet", groups);
    const RowGroup episodes = {{"episode_index", ids},
                               {"length", Integers(ids.size(), length)},
                               {"videos/cam/from_timestamp", from},
                               {"videos/cam/to_timestamp", to}};
    write_parquet(folder / "meta/episodes/chunk-000/file-000.parquet", {&episodes, 1});
  }

  std::string refusal() const {
    return rejection([&] { open_dataset(folder.path()); });
  }

  TemporaryFolder folder;
};

class AtRate : public Assembled, public testing::WithParamInterface<double> {};

TEST_P(AtRate, AnHourOfVideoIsRightAtEveryEpisodeEdge) {
  constexpr int kEpisodes = 108;
  constexpr int kLength = 1001;
  std::vector<double> from = {0};
  // Each start is the sum of durations rounded to a tenth of a millisecond, so it drifts from the video's clock.
  while (from.size() < kEpisodes) from.push_back(from.back() + std::round(1e4 * kLength / GetParam()) / 1e4);
  write_v3(kLength, GetParam(), from);
  write_video(folder / "all.mp4", kEpisodes * kLength, GetParam());
  const Recording recording = open_dataset(folder.path());
  for (int episode = 0; episode < kEpisodes; ++episode) {
    ASSERT_THAT(numbers_in(recording, episode, {0, kLength - 1}),
                ElementsAre(episode * kLength, (episode + 1) * kLength - 1));
  }
}

INSTANTIATE_TEST_SUITE_P(Video, AtRate, testing::Values(30.0, 30000.0 / 1001));

TEST_F(Assembled, AnyChoiceOfFramesIsRightWithBFramesAndOpenGroups) {
  for (const char* const options : {"g=25:bf=3:b_strategy=0", "g=12:bf=3:b_strategy=0:x264-params=open-gop=1", "g=1"}) {
    write_v2(1, 80, {"libx264", options});
    const Recording recording = open_dataset(folder.path());
    std::mt19937 random(1);
    for (int trial = 0; trial < 100; ++trial) {
      std::vector<int> frames(1 + random() % 6);
      for (int& frame : frames) frame = static_cast<int>(random() % 80);
      ASSERT_EQ(numbers_in(recording, 0, frames), frames) << options;
    }
  }
}

TEST_F(Assembled, AGapInTheVideoIsReportedWithEpisodeAndCamera) {
  write_v3(10, 30, {0, 10 / 30.0, 20 / 30.0});
  write_video(folder / "all.mp4", 30, 30, 14);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("1 of 3"), HasSubstr("episode 1: camera `cam`"), HasSubstr("row 4")));
}

TEST_F(Assembled, EpisodesThatShareFramesOrLieBeyondTheVideoAreReported) {
  write_v3(10, 30, {0, 5 / 30.0, 460});
  write_video(folder / "all.mp4", 30);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("also those of episode 0"), HasSubstr("no frame at 460.000 s")));
}

TEST_F(Assembled, EveryBadEpisodeIsListedAndSkippingIsOptIn) {
  write_v2(11, 6);
  write_rows(0, rows_of(0, 5));
  write_rows(1, rows_of(2, 6));
  fs::remove(rows_file(2));
  fs::resize_file(rows_file(3), 100);
  write_video(video_of(4), 5);
  write_video(video_of(5), 7);
  fs::resize_file(video_of(6), fs::file_size(video_of(6)) / 2);
  write_file(video_of(7), "version https://git-lfs.example/spec/v1\n");
  RowGroup rows = rows_of(8, 6);
  std::get<std::vector<float>>(rows[0].values)[2] = std::nanf("");
  write_rows(8, rows);
  rows = rows_of(9, 6);
  rows[2].values = Integers{0, 1, 2, 4, 5, 6};
  write_rows(9, rows);

  const std::string message = refusal();
  for (const char* const part :
       {"10 of 11", "has 5 rows of it", "has 0 rows of it", "0002.parquet: No such file", "0003.parquet is damaged",
        "4.mp4 has no frame at", "7 frames for the episode's 6 rows", "6.mp4 is cut short", "Git LFS",
        "not finite in row 2", "frame 4 follows frame 2"}) {
    EXPECT_THAT(message, HasSubstr(part));
  }
  EXPECT_THAT(message, Not(HasSubstr("episode 10")));
  const Recording recording = open_dataset(folder.path(), "skip_bad_episodes: true");
  EXPECT_EQ(recording.skipped().size(), 10);
  EXPECT_EQ(recording.episodes().at(0).id, 10);
  EXPECT_THAT(recording.action_info().dimensions, ElementsAre("grip"));

  const CommandResult strict = run_tvla({"inspect", folder.path()});
  EXPECT_EQ(strict.status, 2);
  EXPECT_THAT(strict.errors, HasSubstr("10 of 11"));
  EXPECT_EQ(run_tvla({"inspect", folder.path(), "--json", "--set", "skip_bad_episodes=true"}).json()["skipped"].size(),
            10);
}

TEST_F(Assembled, ADamagedFrameIsRefusedAndSpoilsNoOther) {
  write_v2(2, 40);
  const std::size_t data = read_file(video_of(1)).find("mdat");
  std::fstream(video_of(1), std::ios::in | std::ios::out).seekp(data + 4) << std::string(900, 'x');
  const Recording recording = open_dataset(folder.path());
  EXPECT_THAT(rejection([&] { decode_everything(recording); }), AllOf(HasSubstr("episode 1"), HasSubstr("damaged")));
  EXPECT_THAT(numbers_in(recording, 0, {1, 39}), ElementsAre(1, 39));
}

TEST_F(Assembled, WrongMetadataIsNamed) {
  write_v2(1, 3);
  write_info("v4.0", 30, "", "");
  EXPECT_THAT(refusal(), HasSubstr("v4.0"));
  write_info("v2.1", 30, "{episode}.parquet", "");
  EXPECT_THAT(refusal(), HasSubstr("cannot expand"));
  write_file(folder / "meta/info.json", R"({"codebase_version": "v2.1"})");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("info.json"), HasSubstr("fps")));
}

TEST_F(Assembled, NoVideoStaysOpen) {
  constexpr int kEpisodes = 300;
  write_v2(kEpisodes, 4);
  const int before = open_descriptors();
  const Recording recording = open_dataset(folder.path());
  for (int episode = 0; episode < kEpisodes; ++episode) ASSERT_EQ(number_in(recording.frame(episode, 0, 3)), 3);
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Inspection, ReportsIdleStretchesAndAStateThatIsTheAction) {
  const TemporaryFolder folder;
  LeRobotWriter writer(folder / "set", small_layout(FrameStorage::png));
  writer.add(numbered_episode(0, 50));
  EpisodeData waiting = numbered_episode(0, 50);
  std::fill_n(waiting.columns["observation.state"].values.begin(), 2 * 20, 0);
  writer.add(waiting);
  writer.commit();
  const Json report = describe_recording(open_dataset(folder / "set"));
  EXPECT_EQ(report["idle"]["longest"], parse_json(R"([{"episode": 1, "first_frame": 0, "frames": 20}])", "test"));
  EXPECT_TRUE(report["warnings"].empty());
  EXPECT_THAT(describe_recording(open_dataset(folder / "set", "state: action")).dump(), HasSubstr("equals the action"));
}

}  // namespace
}  // namespace tvla::test
