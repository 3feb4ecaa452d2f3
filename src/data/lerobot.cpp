// LeRobot v2.0, v2.1 and v3.0: rows in Parquet, and frames in MP4 files or inside the rows.

#include <cmath>

#include "core/errors.h"
#include "core/log.h"
#include "data/cache.h"
#include "data/lerobot_catalogue.h"
#include "data/parquet_reader.h"
#include "data/pixels.h"
#include "data/source.h"
#include "data/video_decoder.h"

namespace tvla {
namespace {

// In frames. Wide enough for float32 timestamps and summed durations, and too narrow to pick a neighbour.
constexpr double kTimeTolerance = 0.25;

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// What has been read from datasets' files lately.
class Files {
 public:
  std::shared_ptr<const ParquetReader> table(const fs::path& file) {
    return tables_.get(file, [&] { return ParquetReader(file); });
  }
  std::shared_ptr<const Numbers> numbers(const fs::path& file, const std::string& column) {
    return numbers_.get(file / column, [&] { return table(file)->numbers(column); });
  }
  std::shared_ptr<const Blobs> blobs(const ParquetReader& file, const std::string& column, int group) {
    return blobs_.get(file.path() / column / std::to_string(group), [&] { return file.blobs(column, group); });
  }
  std::shared_ptr<const VideoIndex> video(const fs::path& file) {
    return videos_.get(file, [&] { return VideoIndex(file); });
  }

 private:
  Cache<ParquetReader> tables_{128 * kMegabyte};
  Cache<Numbers> numbers_{128 * kMegabyte};
  Cache<Blobs> blobs_{512 * kMegabyte};
  Cache<VideoIndex> videos_{256 * kMegabyte};
};

class ImageCamera : public CameraSource {
 public:
  /// Finding the size reads a whole row group, so the first episode sets `known_size` for the rest.
  ImageCamera(Files& files, fs::path file, std::string column, std::int64_t first_row, ImageSize& known_size)
      : files_(files), file_(std::move(file)), column_(std::move(column)), first_row_(first_row) {
    if (!files_.table(file_)->has(column_)) reject("{} has no such column", file_.string());
    if (known_size.width == 0) {
      const Image first = frame(0);
      known_size = {first.width, first.height};
    }
    size = known_size;
  }

  std::vector<Image> frames(std::span<const int> indices) const override {
    std::vector<Image> images;
    for (const int index : indices) images.push_back(frame(index));
    return images;
  }

 private:
  Image frame(int index) const {
    const auto table = files_.table(file_);
    const auto [group, row] = table->place_of(first_row_ + index);
    std::optional<Image> image = decode_image(files_.blobs(*table, column_, group)->rows.at(row));
    if (!image) reject("{}: frame {} of `{}` is missing or damaged", file_.string(), index, column_);
    return *std::move(image);
  }

  Files& files_;
  fs::path file_;
  std::string column_;
  std::int64_t first_row_;
};

class VideoCamera : public CameraSource {
 public:
  VideoCamera(Files& files, fs::path file, int first_frame)
      : files_(files), file_(std::move(file)), first_frame_(first_frame) {
    size = files_.video(file_)->size;
    is_video = true;
  }

  std::vector<Image> frames(std::span<const int> indices) const override {
    std::vector<int> in_file;
    for (const int index : indices) in_file.push_back(first_frame_ + index);
    return decode_frames(*files_.video(file_), in_file);
  }

 private:
  Files& files_;
  fs::path file_;
  int first_frame_;
};

/// The clip's first frame, once every row's time is found to be that of the next frame in turn.
int match_frames(const VideoIndex& video, const LeRobotCatalogue::Clip& clip, std::span<const double> times,
                 double fps) {
  const double tolerance = kTimeTolerance / fps;
  const int first = video.first_frame_from(clip.from - tolerance);
  for (int row = 0; row < std::ssize(times); ++row) {
    const double time = clip.from + times[row];
    if (first + row >= video.frame_count() || !(std::abs(video.seconds_at(first + row) - time) <= tolerance)) {
      reject("{} has no frame at {:.3f} s for row {}", video.path.string(), time, row);
    }
  }
  if (const int count = video.first_frame_from(clip.to - tolerance) - first; count != std::ssize(times)) {
    reject("{} has {} frames for the episode's {} rows", video.path.string(), count, times.size());
  }
  return first;
}

class LeRobotSource : public Source {
 public:
  explicit LeRobotSource(const DatasetSettings& settings);

  std::unique_ptr<EpisodeSource> open_episode(std::int64_t id) override;

 private:
  class Rows;

  RowRange find_rows(const fs::path& file, std::int64_t id);
  void claim_frames(const fs::path& file, int first, int count, std::int64_t id);

  struct Claim {
    int end = 0;
    std::int64_t episode = 0;
  };

  LeRobotCatalogue catalogue_;
  Files files_;
  std::map<std::string, ImageSize> image_sizes_;
  std::map<fs::path, std::map<std::int64_t, RowRange>> rows_by_episode_;
  std::map<fs::path, std::map<int, Claim>> claims_;  // by first frame
};

class LeRobotSource::Rows : public EpisodeSource {
 public:
  Rows(LeRobotSource& dataset, std::int64_t id)
      : dataset_(dataset),
        id_(id),
        entry_(dataset.catalogue_.episodes.at(id)),
        range_(dataset.find_rows(entry_.rows, id)) {
    if (range_.count != entry_.length) {
      reject("{} has {} rows of it, where the list of episodes says {}", entry_.rows.string(), range_.count,
             entry_.length);
    }
    length = static_cast<int>(range_.count);
    if (length == 0) return;
    check_order();
    read_tasks();
  }

  Table read(const std::string& column) const override {
    const std::vector<double> values = slice(column);
    return {static_cast<int>(values.size() / length), {values.begin(), values.end()}};
  }

  std::unique_ptr<CameraSource> open_camera(const std::string& column) override {
    const auto clip = entry_.clips.find(column);
    if (clip == entry_.clips.end()) {
      return std::make_unique<ImageCamera>(dataset_.files_, entry_.rows, column, range_.first,
                                           dataset_.image_sizes_[column]);
    }
    const fs::path& file = clip->second.file;
    const int first =
        match_frames(*dataset_.files_.video(file), clip->second, slice("timestamp"), dataset_.catalogue_.fps);
    dataset_.claim_frames(file, first, length, id_);
    return std::make_unique<VideoCamera>(dataset_.files_, file, first);
  }

 private:
  std::vector<double> slice(const std::string& column) const {
    const auto numbers = dataset_.files_.numbers(entry_.rows, column);
    if (std::ssize(numbers->values) < (range_.first + range_.count) * numbers->width) {
      reject("{} has changed since the dataset was opened", entry_.rows.string());
    }
    const auto begin = numbers->values.begin() + range_.first * numbers->width;
    return {begin, begin + range_.count * numbers->width};
  }

  // History and action chunks count in rows, so a row that is missing or out of turn would stretch them.
  void check_order() const {
    const std::vector<double> frames = slice("frame_index");
    for (int row = 1; row < length; ++row) {
      if (frames[row] == frames[row - 1] + 1) continue;
      reject("{}: frame {} follows frame {}", entry_.rows.string(), frames[row], frames[row - 1]);
    }
  }

  void read_tasks() {
    for (const double index : slice("task_index")) {
      const auto task = dataset_.catalogue_.tasks.find(std::llround(index));
      if (task == dataset_.catalogue_.tasks.end()) reject("its task {} is not in the list of tasks", index);
      const auto position = std::ranges::find(tasks, task->second) - tasks.begin();
      if (position == std::ssize(tasks)) tasks.push_back(task->second);
      task_of_frame.push_back(static_cast<int>(position));
    }
    if (tasks.size() == 1) task_of_frame = std::vector<int>();
  }

  LeRobotSource& dataset_;
  std::int64_t id_;
  const LeRobotCatalogue::Entry& entry_;
  RowRange range_;
};

LeRobotSource::LeRobotSource(const DatasetSettings& settings) : catalogue_(settings.path) {
  format = "LeRobot " + catalogue_.version;
  fps = catalogue_.fps;
  columns = catalogue_.columns;
  // openpi's conversion scripts use the shorter names.
  const bool is_openpi = std::ranges::count(columns, "actions", &ColumnInfo::name) > 0 &&
                         std::ranges::count(columns, "state", &ColumnInfo::name) > 0;
  usual_state = {is_openpi ? "state" : "observation.state"};
  usual_action = {is_openpi ? "actions" : "action"};
  for (const std::string& column : catalogue_.cameras) {
    const auto last_word = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
    const bool is_unique = std::ranges::count(catalogue_.cameras, last_word(column), last_word) == 1;
    cameras.push_back({.name = is_unique ? last_word(column) : column,
                       .column = column,
                       .stored = Flip::none,
                       .order = ChannelOrder::rgb});
  }
  for (const auto& [id, entry] : catalogue_.episodes) episode_ids.push_back(id);
  if (std::ssize(episode_ids) < catalogue_.declared_episodes && settings.episodes.empty()) {
    const std::string problem = fmt::format("{}: meta/info.json counts {} episodes, but only {} are listed",
                                            settings.path.string(), catalogue_.declared_episodes, episode_ids.size());
    if (!settings.skip_bad_episodes) {
      reject("{}; complete the download, name them in `episodes`, or set `skip_bad_episodes: true`", problem);
    }
    logger().warn("{}", problem);
  }
}

std::unique_ptr<EpisodeSource> LeRobotSource::open_episode(std::int64_t id) {
  return std::make_unique<Rows>(*this, id);
}

// The rows' own episode numbers decide, since the stored offsets are wrong in some public datasets.
RowRange LeRobotSource::find_rows(const fs::path& file, std::int64_t id) {
  if (!rows_by_episode_.contains(file)) {
    std::map<std::int64_t, RowRange> ranges;
    std::int64_t row = 0;
    for (const std::int64_t episode : files_.table(file)->integers("episode_index")) {
      RowRange& range = ranges.try_emplace(episode, RowRange{.first = row}).first->second;
      if (range.first + range.count++ != row++) {
        reject("{}: the rows of episode {} are not together", file.string(), episode);
      }
    }
    rows_by_episode_[file] = std::move(ranges);
  }
  return rows_by_episode_[file][id];
}

// A merge that got its offsets wrong gives two episodes the same frames.
void LeRobotSource::claim_frames(const fs::path& file, int first, int count, std::int64_t id) {
  std::map<int, Claim>& claims = claims_[file];
  if (const auto after = claims.lower_bound(first + count); after != claims.begin()) {
    const Claim& before = std::prev(after)->second;
    if (before.end > first && before.episode != id) {
      reject("its frames in {} are also those of episode {}", file.string(), before.episode);
    }
  }
  claims[first] = {first + count, id};
}

const Format kLeRobot(
    "LeRobot (a folder with meta/info.json)", [](const fs::path& path) { return fs::exists(path / "meta/info.json"); },
    [](const DatasetSettings& settings) { return std::make_unique<LeRobotSource>(settings); });

}  // namespace
}  // namespace tvla
