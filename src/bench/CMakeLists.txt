tvla_add_commands(bench FILES bench_infer.cpp LINK tvla::train tvla_torch PRECOMPILE <ATen/ATen.h>)
if(TVLA_COMMAND)
  tvla_add_folders(tvla_bench_commands src bench)
endif()
