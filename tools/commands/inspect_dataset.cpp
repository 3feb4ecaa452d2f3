#include "command.h"
#include "data/inspection.h"

namespace tvla {
namespace {

const Inspector kDataset("dataset", is_dataset, [](const fs::path& path, const Overrides& overrides) {
  const Config config = Config::parse("", "settings", overrides);
  const DatasetSettings settings = read_dataset(config, path);
  const bool decodes = config.get("decode", false);
  config.reject_unread();
  const Recording recording(settings);
  if (decodes) decode_everything(recording);
  return describe_recording(recording);
});

}  // namespace
}  // namespace tvla
