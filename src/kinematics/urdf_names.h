#pragma once

#include <tinyxml2.h>

#include <string>
#include <string_view>

namespace tvla {

/// Leaves below `robot` only what places and shapes the robot, with `drawn` ("visual" or "collision") as its surface.
/// urdfdom passes over whatever it does not know, so this rejects what is misspelt, misplaced or given twice.
void keep_geometry(tinyxml2::XMLElement& robot, std::string_view drawn, const std::string& file);

}  // namespace tvla
