#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tvla {

namespace fs = std::filesystem;

/// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  /// Gives back the memory behind a part of `bytes()`. It stays readable, and is loaded again if read.
  void release(std::span<const std::byte> part) const;

  /// Fails if the file has been written to, which changes `bytes()` too. Replacing or removing it does not.
  void require_unchanged() const;

 private:
  fs::path path_;
  struct stat opened_{};
  std::span<const std::byte> bytes_;
};

/// Rejects a file that is missing, unreadable, or the text pointer that Git LFS leaves in place of one.
void require_file(const fs::path& path);

std::string read_file(const fs::path& path);

/// The sole right to write `path`, among all processes and threads, until it is destroyed or its process dies.
/// Rejects at once if another writer has it. It is held on a hidden file beside `path`, which need not exist.
class WriteLock {
 public:
  explicit WriteLock(const fs::path& path);
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock();

 private:
  fs::path file_;
  int descriptor_;
};

/// A file that appears whole or not at all: written aside, and renamed over `path` once it is on the disk.
/// A second writer of the same path is rejected, and the first is not disturbed.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  fs::path path_;
  fs::path staging_;
  int descriptor_ = -1;
};

/// Writes through AtomicFile, creating the folder if needed.
void write_file(const fs::path& path, std::string_view contents);

/// A folder that appears whole or not at all. Fill `staging()`, then commit. A second writer is rejected.
/// Committing replaces a folder already at `path`, so the caller first decides whether that one may go.
class AtomicFolder {
 public:
  explicit AtomicFolder(const fs::path& path);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  const fs::path& staging() const { return staging_; }
  void commit();

 private:
  void replace_in_two_steps() const;
  void clear_up() noexcept;

  fs::path path_;
  std::optional<WriteLock> lock_;  // until the commit
  fs::path staging_;
};

}  // namespace tvla
