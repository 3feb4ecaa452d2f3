#include "eval/results.h"

#include "eval/closed_loop.h"

namespace tvla {
namespace {

Json describe(const OfflineResult& offline) {
  Json json = {{"episodes", offline.episodes},
               {"held_out", offline.held_out},
               {"samples", offline.samples},
               {"channels", offline.channels}};
  for (const ActionScore& score : offline.actions) {
    json["actions"][score.history] = {{"loss", score.loss},
                                      {"mean_error", score.mean_error},
                                      {"error_by_channel", score.error_by_channel},
                                      {"error_by_step", score.error_by_step}};
  }
  for (const FlowScore& score : offline.flow) {
    json["flow"].push_back(
        {{"offset", score.offset}, {"error_px", score.error_px}, {"zero_error_px", score.zero_error_px}});
  }
  return json;
}

}  // namespace

Json to_json(const Evaluation& evaluation) {
  Json json = {{"bundle", evaluation.bundle.string()}, {"history", evaluation.history}};
  if (evaluation.offline) json["offline"] = describe(*evaluation.offline);
  if (evaluation.closed_loop) json["closed_loop"] = to_json(*evaluation.closed_loop);
  return json;
}

}  // namespace tvla
