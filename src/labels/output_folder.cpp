#include "labels/output_folder.h"

#include <fstream>

#include "core/errors.h"

namespace tvla {
namespace {

fs::path marker(const fs::path& folder, std::string_view command) { return folder / fmt::format(".tvla-{}", command); }

}  // namespace

void claim_folder(const fs::path& folder, std::string_view command) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) reject("cannot create the folder {}: {}; choose another `output`", folder.string(), error.message());
  // The marker is the first thing that a claim writes, so a folder that another shard has filled has one.
  if (!fs::is_empty(folder) && !is_claimed_by(folder, command)) {
    reject("{} holds files that `tvla {}` did not write; move them, or choose another `output`", folder.string(),
           command);
  }
  if (!std::ofstream(marker(folder, command), std::ios::app)) reject("cannot write into {}", folder.string());
}

bool is_claimed_by(const fs::path& folder, std::string_view command) { return fs::exists(marker(folder, command)); }

}  // namespace tvla
