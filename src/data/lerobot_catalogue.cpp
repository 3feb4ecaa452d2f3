#include "data/lerobot_catalogue.h"

#include <sstream>

#include "core/errors.h"
#include "core/json.h"
#include "data/parquet_reader.h"

namespace tvla {
namespace {

constexpr double kMostValuesInRow = 1 << 24;

/// Expands the path templates of info.json. Python's format fields are also fmt's.
struct Paths {
  fs::path root;
  std::string rows_template;
  std::string video_template;
  std::vector<std::string> video_keys;

  fs::path expand(const std::string& pattern, std::int64_t episode, std::int64_t chunk, std::int64_t file,
                  const std::string& video_key = {}) const try {
    return root / fmt::format(fmt::runtime(pattern), fmt::arg("episode_index", episode), fmt::arg("chunk_index", chunk),
                              fmt::arg("episode_chunk", chunk), fmt::arg("file_index", file),
                              fmt::arg("episode_file", file), fmt::arg("video_key", video_key));
  } catch (const fmt::format_error& error) {
    reject("{}: cannot expand the path \"{}\": {}", (root / "meta/info.json").string(), pattern, error.what());
  }
};

// `names` is a list, null, or a map that holds a list or maps each name to its position.
std::vector<std::string> dimension_names(const Json& names) {
  std::vector<std::string> found;
  if (!names.is_structured()) return found;
  for (const auto& [key, entry] : names.items()) {
    if (entry.is_string()) found.push_back(entry);
    if (entry.is_number() && entry == found.size() && names.is_object()) found.push_back(key);
    if (entry.is_array()) std::ranges::move(dimension_names(entry), std::back_inserter(found));
  }
  return found;
}

void read_features(const Json& features, LeRobotCatalogue& catalogue, Paths& paths) {
  for (const auto& [name, feature] : features.items()) {
    const std::string type = feature.at("dtype");
    if (type == "video") paths.video_keys.push_back(name);
    if (type == "video" || type == "image") catalogue.cameras.push_back(name);
    if (!type.starts_with("float") && !type.starts_with("int") && !type.starts_with("uint") && type != "bool") continue;
    double width = 1;
    for (const double extent : feature.at("shape")) width *= extent;
    if (width < 1 || width > kMostValuesInRow) continue;
    ColumnInfo column{name, static_cast<int>(width), dimension_names(feature.value("names", Json()))};
    if (std::ssize(column.dimensions) != column.width) column.dimensions.clear();
    catalogue.columns.push_back(std::move(column));
  }
}

void for_each_line(const fs::path& file, const std::function<void(const Json&)>& use) {
  std::istringstream lines(read_file(file));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("{}:{}", file.string(), ++number);
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      use(parse_json(line, place));
    } catch (const Json::exception& error) {
      reject("{}: {}", place, error.what());
    }
  }
}

LeRobotCatalogue::Entry& add_episode(LeRobotCatalogue& catalogue, std::int64_t id, const fs::path& file) {
  const auto [entry, is_new] = catalogue.episodes.try_emplace(id);
  if (!is_new) reject("{} lists episode {} twice", file.string(), id);
  return entry->second;
}

void read_v2(const Paths& paths, std::int64_t episodes_per_chunk, LeRobotCatalogue& catalogue) {
  for_each_line(paths.root / "meta/tasks.jsonl",
                [&](const Json& line) { catalogue.tasks[line.at("task_index")] = line.at("task"); });
  const fs::path file = paths.root / "meta/episodes.jsonl";
  for_each_line(file, [&](const Json& line) {
    const std::int64_t id = line.at("episode_index");
    const std::int64_t chunk = id / std::max<std::int64_t>(episodes_per_chunk, 1);
    LeRobotCatalogue::Entry& entry = add_episode(catalogue, id, file);
    entry.length = line.at("length");
    entry.rows = paths.expand(paths.rows_template, id, chunk, id);
    for (const std::string& key : paths.video_keys) {
      entry.clips[key].file = paths.expand(paths.video_template, id, chunk, id, key);
    }
  });
}

// Some writers leave out the columns that place an episode when everything is in the first file. A wrong guess
// shows when the rows and frames are checked.
void read_v3_episodes(const Paths& paths, const ParquetReader& table, LeRobotCatalogue& catalogue) {
  const std::vector<std::int64_t> ids = table.integers("episode_index");
  const auto integers = [&](std::string name) {
    if (!table.has(name)) std::ranges::replace(name, '/', '_');
    return table.has(name) ? table.integers(name) : std::vector<std::int64_t>(ids.size());
  };
  const auto seconds = [&](const std::string& name, double fallback) {
    return table.has(name) ? table.scalars(name) : std::vector(ids.size(), fallback);
  };
  const auto lengths = table.integers("length");
  const auto chunks = integers("data/chunk_index");
  const auto files = integers("data/file_index");
  for (std::size_t i = 0; i < ids.size(); ++i) {
    LeRobotCatalogue::Entry& entry = add_episode(catalogue, ids[i], table.path());
    entry.length = lengths[i];
    entry.rows = paths.expand(paths.rows_template, ids[i], chunks[i], files[i]);
  }
  for (const std::string& key : paths.video_keys) {
    const std::string prefix = fmt::format("videos/{}/", key);
    const auto video_chunks = integers(prefix + "chunk_index");
    const auto video_files = integers(prefix + "file_index");
    const auto from = seconds(prefix + "from_timestamp", LeRobotCatalogue::Clip().from);
    const auto to = seconds(prefix + "to_timestamp", LeRobotCatalogue::Clip().to);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const fs::path file = paths.expand(paths.video_template, ids[i], video_chunks[i], video_files[i], key);
      catalogue.episodes[ids[i]].clips[key] = {file, from[i], to[i]};
    }
  }
}

void read_v3(const Paths& paths, LeRobotCatalogue& catalogue) {
  const ParquetReader tasks(paths.root / "meta/tasks.parquet");
  const auto indices = tasks.integers("task_index");
  const auto texts = tasks.strings(tasks.has("__index_level_0__") ? "__index_level_0__" : "task");
  for (std::size_t i = 0; i < indices.size(); ++i) catalogue.tasks[indices[i]] = texts.at(i);

  const fs::path folder = paths.root / "meta/episodes";
  if (!fs::is_directory(folder)) reject("{} is missing; a v3.0 dataset lists its episodes there", folder.string());
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.extension() != ".parquet" || file.filename().string().starts_with('.')) continue;
    read_v3_episodes(paths, ParquetReader(file), catalogue);
  }
}

}  // namespace

LeRobotCatalogue::LeRobotCatalogue(const fs::path& root) {
  const fs::path file = root / "meta/info.json";
  const Json info = read_json(file);
  try {
    version = info.at("codebase_version");
    if (version != "v2.0" && version != "v2.1" && version != "v3.0") {
      reject("{}: this is LeRobot {}; tvla reads v2.0, v2.1 and v3.0", file.string(), version);
    }
    fps = info.at("fps");
    if (fps <= 0) reject("{}: `fps` must be above 0", file.string());
    Paths paths{.root = root, .rows_template = info.at("data_path")};
    read_features(info.at("features"), *this, paths);
    if (!paths.video_keys.empty()) paths.video_template = info.at("video_path");
    version == "v3.0" ? read_v3(paths, *this) : read_v2(paths, info.value("chunks_size", 1000), *this);
    declared_episodes = info.value("total_episodes", std::int64_t{0});
  } catch (const Json::exception& error) {
    reject("{}: {}", file.string(), error.what());
  }
}

}  // namespace tvla
