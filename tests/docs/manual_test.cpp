// The README and docs/ against the code that they describe.

#include <regex>
#include <sstream>

#include "support/support.h"

namespace tvla {
namespace {

std::vector<fs::path> files_under(std::initializer_list<const char*> folders,
                                  std::initializer_list<const char*> extensions) {
  std::vector<fs::path> files;
  for (const char* const folder : folders) {
    for (const fs::path& file : fs::recursive_directory_iterator(test::source_path(folder))) {
      if (std::ranges::count(extensions, file.extension()) > 0) files.push_back(file);
    }
  }
  return files;
}

std::vector<fs::path> pages() {
  std::vector<fs::path> files = files_under({"docs"}, {".md"});
  files.push_back(test::source_path("README.md"));
  return files;
}

std::vector<std::string> matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1), {}};
}

std::string without_comments_or_spaces(const std::string& code) {
  std::istringstream lines(code);
  std::string kept;
  for (std::string line; std::getline(lines, line);) kept += line.substr(0, line.find("// "));
  std::erase(kept, ' ');
  return kept;
}

TEST(Manual, EveryCppSampleIsPartOfAFileThatIsCompiled) {
  std::string compiled;
  for (const fs::path& file : files_under({"examples", "tests"}, {".cpp", ".h"}))
    compiled += without_comments_or_spaces(read_file(file));
  int samples = 0;
  for (const fs::path& page : pages()) {
    const std::string text = read_file(page);
    for (std::size_t at = 0; (at = text.find("```cpp\n", at)) != std::string::npos; ++samples) {
      at = text.find('\n', at);
      const std::string sample = text.substr(at, text.find("```", at) - at);
      EXPECT_TRUE(compiled.find(without_comments_or_spaces(sample)) != std::string::npos) << page << sample;
    }
  }
  EXPECT_GT(samples, 0);
}

TEST(Manual, EveryLinkLeadsToAFile) {
  const std::regex link(R"(\]\(([^):#]+)[)#])");
  for (const fs::path& page : pages()) {
    for (const std::string& target : matches(read_file(page), link))
      EXPECT_TRUE(fs::exists(page.parent_path() / target)) << page << target;
  }
}

TEST(Manual, NamesEveryOptionAndSetting) {
  std::string manual;
  for (const fs::path& page : pages()) manual += read_file(page);
  const std::regex name(
      R"re((?:add_(?:option|flag)\("!?|\.(?:get|find(?=<)|within|choice|sections?)(?:<[\w:<>]+>)?\(")([-\w]+)")re");
  for (const fs::path& file : files_under({"src", "tools"}, {".cpp", ".h"})) {
    if (file.parent_path().filename() == "interop") continue;  // which reads other projects' settings
    for (const std::string& key : matches(read_file(file), name))
      EXPECT_TRUE(manual.find(key) != std::string::npos) << file << key;
  }
}

}  // namespace
}  // namespace tvla
