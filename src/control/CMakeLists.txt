tvla_add_library(control FOLDERS control PUBLIC tvla::core)
tvla_add_tests(control FOLDERS control LINK tvla::control)
