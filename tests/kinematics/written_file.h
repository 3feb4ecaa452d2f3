#pragma once

#include "support/support.h"

namespace tvla::test {

class WrittenFile : public testing::Test {
 protected:
  fs::path file(std::string_view text) {
    write_file(folder_ / "file", text);
    return folder_ / "file";
  }

 private:
  TemporaryFolder folder_;
};

}  // namespace tvla::test
