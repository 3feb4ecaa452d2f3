#include "labels/parallel.h"

#include <opencv2/core/utility.hpp>

namespace tvla {

int usable_cores() { return cv::getNumberOfCPUs(); }

}  // namespace tvla
