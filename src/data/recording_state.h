#pragma once

#include "data/source.h"

namespace tvla {

struct Recording::State {
  struct OpenEpisode {
    std::unique_ptr<EpisodeSource> rows;
    std::vector<std::unique_ptr<CameraSource>> cameras;
  };

  /// Opens and checks the chosen episodes.
  explicit State(DatasetSettings chosen);

  const ColumnInfo& column(const std::string& name) const;
  /// `length` rows from row `first`, of `names` side by side.
  Table read(const EpisodeSource& rows, std::span<const std::string> names, int first, int length) const;

  DatasetSettings settings;  // with the format's defaults filled in
  std::unique_ptr<Source> source;
  std::vector<RecordedCamera> cameras;
  std::vector<Episode> episodes;
  std::vector<OpenEpisode> open;  // one for each of `episodes`
  std::vector<BadEpisode> skipped;

 private:
  void fill_in_settings();
  void choose_cameras();
  void add_episode(std::int64_t id);
  std::vector<std::unique_ptr<CameraSource>> open_cameras(EpisodeSource& rows) const;
  void report_bad_episodes() const;
};

}  // namespace tvla
