#include "core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>

#include "core/errors.h"

namespace tvla {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

// The name is fixed, so the next attempt reuses what a killed one left behind.
fs::path sibling(const fs::path& path, std::string_view suffix) {
  return path.parent_path() / fmt::format(".{}.{}", path.filename().string(), suffix);
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
}

void sync_folder(const fs::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open {}: {}", folder.string(), last_error());
  const bool synced = ::fsync(descriptor) == 0;
  const std::string cause = last_error();
  ::close(descriptor);
  if (!synced) fail("cannot write {}: {}", folder.string(), cause);
}

}  // namespace

void require_file(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) reject("{} is a folder, where a file is needed", path.string());
  if (fs::is_other(path, ignored)) reject("{} is a pipe or a device; save it as a file", path.string());
  std::ifstream stream(path, std::ios::binary);
  if (!stream) reject("cannot read {}: {}", path.string(), last_error());
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string start(kPointer.size(), '\0');
  stream.read(start.data(), std::ssize(start));
  if (start == kPointer) reject("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
}

MappedFile::MappedFile(const fs::path& path) : path_(fs::absolute(path)) {
  require_file(path);
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) reject("cannot read {}: {}", path.string(), last_error());
  ::fstat(descriptor, &opened_);
  const auto size = static_cast<std::size_t>(opened_.st_size);
  void* const start = size == 0 ? nullptr : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const std::string cause = last_error();
  ::close(descriptor);
  if (start == MAP_FAILED) fail("cannot map {}: {}", path.string(), cause);
  bytes_ = {static_cast<const std::byte*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const auto lead = (part.data() - bytes_.data()) % ::sysconf(_SC_PAGESIZE);
  ::madvise(const_cast<std::byte*>(part.data() - lead), part.size() + lead, MADV_DONTNEED);
}

void MappedFile::require_unchanged() const {
  struct stat now{};
  if (::stat(path_.c_str(), &now) != 0 || now.st_dev != opened_.st_dev || now.st_ino != opened_.st_ino) return;
  if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    fail("{} was written to while in use; load it again. To update it safely, copy beside it and rename",
         path_.string());
  }
}

std::string read_file(const fs::path& path) { return std::string(MappedFile(path).text()); }

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)), staging_(sibling(path_, "partial")) {
  if (fs::exists(path_) && !fs::is_regular_file(path_)) {
    reject("cannot write {}: it exists and is not a regular file", path_.string());
  }
  create_folder(fs::absolute(path_).parent_path());
  descriptor_ = ::open(staging_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail("cannot write {}: {}", path_.string(), last_error());
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  ::close(descriptor_);
  ::unlink(staging_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("cannot write {}: {}", path_.string(), last_error());
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0 || ::rename(staging_.c_str(), path_.c_str()) != 0) {
    fail("cannot write {}: {}", path_.string(), last_error());
  }
  ::close(std::exchange(descriptor_, -1));
  sync_folder(fs::absolute(path_).parent_path());
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(contents)));
  file.commit();
}

AtomicFolder::AtomicFolder(const fs::path& path)
    : path_((fs::weakly_canonical(fs::absolute(path)) / "").parent_path()), staging_(sibling(path_, "partial")) {
  fs::remove_all(staging_);
  create_folder(staging_);
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

void AtomicFolder::commit() {
  sync_folder(staging_);
  // After an exchange the old contents sit in the staging folder, which the destructor removes.
  if (::renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) != 0) {
    // Either nothing is there yet, or the file system cannot exchange (NFS): step the old folder aside.
    const fs::path replaced = sibling(path_, "replaced");
    if (fs::exists(path_)) {
      fs::remove_all(replaced);
      fs::rename(path_, replaced);
    }
    fs::rename(staging_, path_);
    fs::remove_all(replaced);
  }
  sync_folder(path_.parent_path());
}

}  // namespace tvla
