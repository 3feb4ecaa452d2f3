// Loads, runs and unloads a plugin, as a ros2_control manager does: host PLUGIN CYCLES SETTINGS

#include <dlfcn.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <fstream>
#include <iostream>

#include "robot.h"

namespace {

double resident_megabytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int cycles = YAML::Load(argv[2]).as<int>();
  for (int cycle = 1; cycle <= cycles; ++cycle) {
    void* const plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) {
      std::cerr << dlerror() << '\n';
      return 1;
    }
    const auto run = reinterpret_cast<decltype(&run_robot)>(dlsym(plugin, "run_robot"));
    if (run(argv[3]) != 0 || dlclose(plugin) != 0) return 1;
    if (dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) != nullptr) {
      std::cerr << "the plugin was not unloaded\n";
      return 1;
    }
    if (cycle == 1 || cycle % 20 == 0) std::cout << "cycle " << cycle << ": " << resident_megabytes() << " MB\n";
  }
}
