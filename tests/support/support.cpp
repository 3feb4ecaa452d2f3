#include "support/support.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "core/errors.h"

namespace tvla::test {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = (fs::temp_directory_path() / "tvla tést XXXXXX").string();
  if (::mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path source_path(const fs::path& relative) {
  const char* const moved = std::getenv("TVLA_SOURCE");
  return fs::path(moved != nullptr ? moved : TVLA_SOURCE_FOLDER) / relative;
}

std::string test_device() {
  const char* const name = std::getenv("TVLA_TEST_DEVICE");
  return name != nullptr ? name : "cpu";
}

bool has_samples() { return std::getenv("TVLA_SAMPLES") != nullptr; }

fs::path sample_path(const fs::path& relative) {
  const char* const folder = std::getenv("TVLA_SAMPLES");
  if (folder == nullptr) fail("TVLA_SAMPLES is not set");
  return fs::path(folder) / relative;
}

std::string rejection(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was rejected";
  return {};
}

fs::path program_path() { return fs::read_symlink("/proc/self/exe").parent_path() / "tvla"; }

CommandResult run_program(const fs::path& program, const std::vector<std::string>& arguments) {
  const TemporaryFolder streams;
  posix_spawn_file_actions_t redirect;
  posix_spawn_file_actions_init(&redirect);
  posix_spawn_file_actions_addopen(&redirect, STDOUT_FILENO, (streams / "output").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&redirect, STDERR_FILENO, (streams / "errors").c_str(), O_WRONLY | O_CREAT, 0600);

  std::vector<char*> argv{const_cast<char*>(program.c_str())};
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &redirect, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&redirect);
  if (error != 0) fail("cannot start {}; build it first", program.string());

  int status = 0;
  ::waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(streams / "output"),
          read_file(streams / "errors")};
}

}  // namespace tvla::test
