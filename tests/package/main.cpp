#include "robot.h"

int main(int argc, char** argv) { return argc == 2 ? run_robot(argv[1]) : 2; }
