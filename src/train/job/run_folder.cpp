#include "train/job/run_folder.h"

#include <sys/file.h>

#include "core/errors.h"
#include "train/checkpoints.h"

namespace tvla {

RunFolder::RunFolder(const Job& job, bool restart) {
  const fs::path folder = run_folder(job);
  const fs::path lock = folder / "run.lock";
  if (fs::exists(folder) && !fs::exists(lock) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    reject("{} holds something that `tvla train` did not write; move it, or give the job another `output`",
           folder.string());
  }
  require_room_for_bundle(bundle_folder(job));
  if (is_bundle(bundle_folder(job)) && list_checkpoints(folder).empty() && !restart) {
    reject(
        "{} has no checkpoint to carry on from, and would be overwritten; give the job another `output`, or replace it "
        "with --set train.restart=true",
        bundle_folder(job).string());
  }

  std::error_code ignored;  // opening the lock reports it
  fs::create_directories(folder, ignored);
  lock_.reset(std::fopen(lock.c_str(), "ae"));
  if (!lock_) fail("cannot write {}: {}", lock.string(), std::generic_category().message(errno));
  // Some cluster file systems have no locks; that is another error, and no reason to stop.
  if (::flock(::fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    reject("another run is training in {}; stop it, or give this job another `output`", folder.string());
  }
  if (!restart) return;
  for (const fs::path& checkpoint : list_checkpoints(folder)) fs::remove(checkpoint);
}

void RunFolder::describe(const Job& job, const Setup& setup) const {
  Json settings = job.config.resolved();
  settings["train"].erase("restart");
  write_file(run_folder(job) / "job.yaml", to_yaml(settings));
  write_file(run_tokenizer(job), setup.tokenizer.model());
  setup.split.save(run_folder(job), setup.corpus);
}

}  // namespace tvla
