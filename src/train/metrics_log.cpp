#include "train/metrics_log.h"

#include <fstream>

#include "core/errors.h"
#include "train/tensorboard.h"

namespace tvla {
namespace {

constexpr std::string_view kLines = "metrics.jsonl";
constexpr std::string_view kEvents = "events.out.tfevents.tvla";

void append(const fs::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::app | std::ios::binary);
  if (!(file << bytes << std::flush))
    fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

Json to_json(const TrainingPoint& point) {
  Json json = {{"step", point.step}, {"seconds", point.seconds}, {"action_loss", point.action_loss}};
  if (point.flow_loss) json["flow_loss"] = *point.flow_loss;
  if (point.held_out_loss) json["held_out_loss"] = *point.held_out_loss;
  json["gradient_norm"] = point.gradient_norm;
  json["learning_rate"] = point.learning_rate;
  return json;
}

std::vector<TrainingPoint> read_curve(const fs::path& folder) {
  std::vector<TrainingPoint> curve;
  std::ifstream file(folder / kLines);
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    const auto number = [&](const char* key) {
      return json.contains(key) && json[key].is_number() ? std::optional(json[key].get<double>()) : std::nullopt;
    };
    if (!number("step") || !number("action_loss")) continue;  // cut short by a kill or a full disk
    curve.push_back({static_cast<std::int64_t>(*number("step")), number("seconds").value_or(0), *number("action_loss"),
                     number("flow_loss"), number("gradient_norm").value_or(0), number("learning_rate").value_or(0),
                     number("held_out_loss")});
  }
  return curve;
}

MetricsLog::MetricsLog(fs::path folder, std::int64_t step) : folder_(std::move(folder)), curve_(read_curve(folder_)) {
  std::erase_if(curve_, [&](const TrainingPoint& point) { return point.step > step; });
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  start_time_ = now.count() - (curve_.empty() ? 0 : curve_.back().seconds);

  std::string lines;
  std::string events = first_event_record(start_time_);
  for (const TrainingPoint& point : curve_) {
    lines += to_json(point).dump() + "\n";
    events += event_of(point);
  }
  write_file(folder_ / kLines, lines);
  write_file(folder_ / kEvents, events);
}

void MetricsLog::add(const TrainingPoint& point) {
  curve_.push_back(point);
  append(folder_ / kLines, to_json(point).dump() + "\n");
  append(folder_ / kEvents, event_of(point));
}

std::string MetricsLog::event_of(const TrainingPoint& point) const {
  auto scalars = to_json(point).get<std::map<std::string, double>>();
  scalars.erase("step");
  scalars.erase("seconds");
  return scalars_record(start_time_ + point.seconds, point.step, scalars);
}

}  // namespace tvla
