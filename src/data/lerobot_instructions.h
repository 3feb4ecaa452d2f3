#pragma once

#include <string>

#include "data/dataset_settings.h"
#include "data/lerobot_catalogue.h"

namespace tvla {

/// The column that gives each row's instruction: the one in `settings`, else GR00T's annotation of the task, else
/// `task_index`. Rejects a dataset in which several annotations could be meant.
std::string instruction_column(const LeRobotCatalogue& catalogue, const DatasetSettings& settings);

}  // namespace tvla
