#include "kinematics/urdf_parser.h"

#include <console_bridge/console.h>
#include <tinyxml2.h>
#include <urdf_parser/urdf_parser.h>

#include <mutex>

#include "core/errors.h"
#include "kinematics/urdf_names.h"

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

tinyxml2::XMLElement& parse_robot(tinyxml2::XMLDocument& document, const std::string& text, const std::string& name) {
  if (document.Parse(text.c_str()) != tinyxml2::XML_SUCCESS) {
    reject("{} is not valid XML in UTF-8: {}", name, document.ErrorStr());
  }
  tinyxml2::XMLElement* const robot = document.FirstChildElement("robot");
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
  return *robot;
}

void hide_links(tinyxml2::XMLElement& robot, const std::vector<std::string>& hidden) {
  for (auto* link = robot.FirstChildElement("link"); link != nullptr; link = link->NextSiblingElement("link")) {
    const auto is_it = [&](const std::string& name) { return link->Attribute("name", name.c_str()) != nullptr; };
    if (std::ranges::any_of(hidden, is_it)) link->DeleteChildren();
  }
}

// urdfdom insists on some values that a picture does not need, and ignores `quat_xyzw` in a file of version 1.0.
void satisfy_urdfdom(tinyxml2::XMLElement& robot) {
  robot.SetAttribute("name", "robot");
  if (robot.Attribute("version") == nullptr || robot.Attribute("version", "1.0") != nullptr)
    robot.SetAttribute("version", "1.1");
  for (auto* joint = robot.FirstChildElement("joint"); joint != nullptr; joint = joint->NextSiblingElement("joint")) {
    if (tinyxml2::XMLElement* const limit = joint->FirstChildElement("limit")) {
      limit->SetAttribute("effort", 0);
      limit->SetAttribute("velocity", 0);
    }
  }
}

}  // namespace

std::shared_ptr<const urdf::ModelInterface> parse_urdf(const fs::path& file, const UrdfOptions& options) {
  tinyxml2::XMLDocument document;
  tinyxml2::XMLElement& robot = parse_robot(document, read_file(file), file.string());
  hide_links(robot, options.hidden_links);
  keep_geometry(robot, options.collision_geometry ? "collision" : "visual", file.string());
  satisfy_urdfdom(robot);
  tinyxml2::XMLPrinter printer;
  robot.Accept(&printer);

  CollectedErrors errors;
  auto model = urdf::parseURDF(printer.CStr());
  if (!model || !errors.messages.empty()) {
    reject("{} is not a valid URDF: {}", file.string(), fmt::join(errors.messages, "; "));
  }
  // Links own their children, so those of a loop would keep each other alive.
  return {model.get(), [model](const urdf::ModelInterface*) {
            for (const auto& [name, link] : model->links_) link->child_links.clear();
          }};
}

}  // namespace tvla
