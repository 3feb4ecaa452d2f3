#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"

namespace tvla::test {

/// An empty folder that is removed afterwards. Its name has a space and an accent, as users' folders do.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// A path in the checkout, such as "tests/golden/lerobot". TVLA_SOURCE overrides where the checkout is.
fs::path source_path(const fs::path& relative);

/// A path in the folder of third-party samples that TVLA_SAMPLES names. Use after SKIP_WITHOUT_SAMPLES().
fs::path sample_path(const fs::path& relative);
bool has_samples();

#define SKIP_WITHOUT_SAMPLES() \
  if (!::tvla::test::has_samples()) GTEST_SKIP() << "set TVLA_SAMPLES to the folder of sample robots and datasets"

/// The message of the InputError that `action` throws; the test fails if it throws none.
std::string rejection(const std::function<void()>& action);

struct CommandResult {
  int status = 0;
  std::string output;
  std::string errors;

  Json json() const { return parse_json(output, "the command's output, after: " + errors); }
};

/// The built `tvla` program, which sits beside the test programs.
fs::path program_path();
CommandResult run_program(const fs::path& program, const std::vector<std::string>& arguments);
inline CommandResult run_tvla(const std::vector<std::string>& arguments) {
  return run_program(program_path(), arguments);
}

/// Where the tests of ops and policies run: TVLA_TEST_DEVICE, or the CPU.
std::string test_device();

}  // namespace tvla::test
