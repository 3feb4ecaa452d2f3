#include "kinematics/urdf_parser.h"

#include <console_bridge/console.h>
#include <tinyxml2.h>
#include <urdf_parser/urdf_parser.h>

#include <mutex>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr int kMostLinks = 4096;

// urdfdom reports through a process-wide logger, which this borrows for as long as it lives. The logger
// remembers two handlers, and both are put back.
class CollectedErrors : public console_bridge::OutputHandler {
 public:
  CollectedErrors() {
    console_bridge::restorePreviousOutputHandler();  // a swap, and the only way to learn the previous one
    previous_ = console_bridge::getOutputHandler();
    console_bridge::useOutputHandler(this);
    console_bridge::setLogLevel(console_bridge::CONSOLE_BRIDGE_LOG_ERROR);
  }
  ~CollectedErrors() override {
    console_bridge::useOutputHandler(previous_);
    console_bridge::useOutputHandler(current_);
    console_bridge::setLogLevel(level_);
  }

  void log(const std::string& text, console_bridge::LogLevel, const char*, int) override { messages.push_back(text); }

  std::vector<std::string> messages;

 private:
  static inline std::mutex mutex_;
  std::scoped_lock<std::mutex> lock_{mutex_};
  console_bridge::LogLevel level_ = console_bridge::getLogLevel();
  OutputHandler* current_ = console_bridge::getOutputHandler();
  OutputHandler* previous_ = nullptr;
};

bool is_macro(const tinyxml2::XMLElement& element) { return std::string_view(element.Name()).starts_with("xacro:"); }

bool holds_xacro(const tinyxml2::XMLElement& element) {
  for (const auto* attribute = element.FirstAttribute(); attribute != nullptr; attribute = attribute->Next()) {
    const std::string_view value = attribute->Value();
    if (value.find("${") != std::string_view::npos || value.find("$(") != std::string_view::npos) return true;
  }
  for (const auto* child = element.FirstChildElement(); child != nullptr; child = child->NextSiblingElement()) {
    if (holds_xacro(*child)) return true;
  }
  return is_macro(element);
}

void check_xml(const std::string& text, const std::string& name) {
  tinyxml2::XMLDocument document;
  if (document.Parse(text.c_str()) != tinyxml2::XML_SUCCESS) {
    reject("{} is not valid XML in UTF-8: {}", name, document.ErrorStr());
  }
  const tinyxml2::XMLElement* const robot = document.FirstChildElement("robot");
  if (robot == nullptr) reject("{} has no <robot> element, so it is not a URDF (MJCF and SDF are not read)", name);
  int links = 0;
  for (const auto* part = robot->FirstChildElement(); part != nullptr; part = part->NextSiblingElement()) {
    const std::string_view kind = part->Name();
    if (kind == "link" && ++links > kMostLinks) reject("{} has more than {} links", name, kMostLinks);
    if (is_macro(*part) || ((kind == "link" || kind == "joint") && holds_xacro(*part))) {
      const char* const part_name = part->Attribute("name");
      reject("{}:{}: <{}> `{}` is unexpanded xacro; run `xacro FILE > robot.urdf`, and use the result", name,
             part->GetLineNum(), kind, part_name == nullptr ? "" : part_name);
    }
  }
}

}  // namespace

std::shared_ptr<const urdf::ModelInterface> parse_urdf(const fs::path& file) {
  const std::string text = read_file(file);
  check_xml(text, file.string());
  CollectedErrors errors;
  auto model = urdf::parseURDF(text);
  const auto loses_geometry = [](const std::string& message) { return message.starts_with("Could not parse"); };
  if (!model || std::ranges::any_of(errors.messages, loses_geometry)) {
    reject("{} is not a valid URDF: {}", file.string(), fmt::join(errors.messages, "; "));
  }
  // Links own their children, so those of a loop would keep each other alive.
  return {model.get(), [model](const urdf::ModelInterface*) {
            for (const auto& [name, link] : model->links_) link->child_links.clear();
          }};
}

}  // namespace tvla
